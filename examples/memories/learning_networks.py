"""XOR needs a hidden layer; a competitive layer finds clusters without labels."""

import matplotlib.pyplot as plt
import numpy as np
from helpers import save_or_show_figure

from hopsolve.learning import CompetitiveLayer, MultilayerPerceptron, Perceptron

corners = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
xor = [0, 1, 1, 0]
grid = np.stack(np.meshgrid(*[np.linspace(-0.4, 1.4, 150)] * 2), axis=-1)
_, axes = plt.subplots(1, 3, figsize=(9, 3.2))


def plot_decision_regions(ax, model, points, labels):
    regions = model.predict(grid.reshape(-1, 2)).reshape(grid.shape[:2])
    colours = {"cmap": "tab10", "vmin": 0, "vmax": 10}
    ax.pcolormesh(grid[..., 0], grid[..., 1], regions, alpha=0.25, **colours)
    ax.scatter(*points.T, c=labels, s=120 / len(points) ** 0.5, **colours)
    ax.set_title(type(model).__name__)


for ax, model in zip(
    axes, (Perceptron(), MultilayerPerceptron(4, activation="tanh")), strict=False
):
    print(f"{type(model).__name__} on XOR: {model.fit(corners, xor).score(corners, xor):.0%}")
    plot_decision_regions(ax, model, corners, xor)

points = np.random.default_rng(0).normal(corners.repeat(50, axis=0), 0.12)
layer = CompetitiveLayer(4).fit(points)
print(f"CompetitiveLayer wins: {np.bincount(layer.labels_).tolist()}")
plot_decision_regions(axes[2], layer, points, layer.labels_)
axes[2].plot(*layer.weights_.T, "k+", markersize=12)
save_or_show_figure()
