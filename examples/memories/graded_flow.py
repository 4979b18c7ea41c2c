"""The energy and trajectories of two graded neurons with attractors at (1, −1) and (−1, 1)."""

import matplotlib.pyplot as plt
import numpy as np
from helpers import save_or_show_figure

from hopsolve.memory import ContinuousHopfield

circuit = ContinuousHopfield(2, "tanh").store([[1, -1], [-1, 1]])
probes = np.random.default_rng(0).uniform(-0.9, 0.9, (12, 2))
result = circuit.recall(probes)
print(f"{result.converged.sum()} of 12 converge, in at most {result.steps.max()} steps")
print(f"steps that raise the energy: {(np.diff(result.energy) > 1e-12).sum()}")

_, (state_axes, energy_axes) = plt.subplots(1, 2, figsize=(7.5, 3.4))
grid = np.stack(np.meshgrid(*[np.linspace(-1, 1, 81)] * 2), axis=-1)
energies = circuit.energy(grid.reshape(-1, 2)).reshape(81, 81)
state_axes.contour(grid[..., 0], grid[..., 1], energies, 20, colors="0.8", linestyles="-")
paths = np.array([probes, *(circuit.recall(probes, max_steps=t).state for t in range(1, 50))])
state_axes.plot(paths[..., 0], paths[..., 1], "-o", markevery=[0], markersize=4)
state_axes.set(xlabel="v₁", ylabel="v₂")
energy_axes.plot(circuit.time_step() * np.arange(result.energy.shape[1]), result.energy.T)
energy_axes.set(xlabel="time / RC", ylabel="energy")
save_or_show_figure()
