"""Generate the figures of the README and the manual: python examples/figures.py [DIRECTORY]"""

import io
import sys
from pathlib import Path

import numpy as np
from PIL import Image

import hopsolve as hs
from hopsolve.plotting.charts import draw_convergence
from hopsolve.plotting.figure import create_figure
from hopsolve.plotting.frames import record_restart
from hopsolve.plotting.neurons import draw_snapshots
from hopsolve.plotting.solutions import draw_solution

EXAMPLES_DIRECTORY = Path(__file__).parent
OUTPUT_DIRECTORY = (
    Path(sys.argv[1]) if len(sys.argv) > 1 else EXAMPLES_DIRECTORY.parent / "docs" / "figures"
)


def save_figure(figure, name, dpi):
    """Save a palette PNG, which is a third of the size of an RGB one."""
    image = Image.open(io.BytesIO(figure.encode_image("png", dpi))).convert("RGB")
    image.quantize(255, Image.Quantize.MEDIANCUT).save(
        OUTPUT_DIRECTORY / f"{name}.png", optimize=True
    )


def generate_spiral_points(size, rng):
    """Return points concentrated along three spiral arms."""
    radius = np.sqrt(rng.random(8 * size))
    angle = rng.uniform(0, 2 * np.pi, 8 * size)
    arms = ((1 + np.cos(3 * angle - 14 * radius)) / 2) ** 3
    is_kept = rng.random(8 * size) < (0.06 + arms) * (1.1 - 0.7 * radius)
    return (radius * [np.cos(angle), np.sin(angle)]).T[is_kept][:size]


def save_overview():
    rng = np.random.default_rng(1)
    large = hs.solve(hs.TSP.from_points(generate_spiral_points(10_000, rng)), time_limit=2, seed=1)
    cities = hs.TSP.from_points((1e4 * rng.random((150, 2))).round(), metric="EUC_2D")
    small = hs.solve(cities, time_limit=2, seed=1, baselines=["routing"])
    with create_figure(12, 5.6) as figure:
        left, right = figure.subfigures(1, 2, width_ratios=(1, 1.15))
        upper, lower = right.subfigures(2, height_ratios=(1, 1.05))
        draw_solution(tour_axes := left.subplots(), large)
        tour_axes.set_title(f"10,000 cities in {large.seconds:.0f} s", weight="bold")
        draw_snapshots(upper, record_restart(small), (0.03, 0.3, 1))
        upper.suptitle(
            "A neuron per edge: orange while fractional, blue at 1",
            x=0.02,
            ha="left",
            size=10,
            weight="bold",
        )
        draw_convergence(convergence_axes := lower.subplots(), small)
        convergence_axes.set_title("The same 150 cities, beside OR-Tools", weight="bold")
    save_figure(figure, "overview", 125)


if __name__ == "__main__":
    save_overview()
    islands = hs.read(EXAMPLES_DIRECTORY / "islands.tsp")
    tank = hs.solve(islands, network=hs.HopfieldTank(A=500, B=250), restarts=10, seed=1)
    save_figure(tank.plot(view="settling"), "settling", 80)
    save_figure(hs.sweep(islands, seed=1).plot(), "sweep", 80)
