"""Record one restart of the Hopfield-Tank network."""

import numpy as np

from hopsolve.core.context import SolveContext
from hopsolve.core.frames import FRAME_COUNT, MIN_VISIBLE_OUTPUT, Recording, WeightedEdges
from hopsolve.core.network_settings import HopfieldTank
from hopsolve.jit.types import Doubles
from hopsolve.networks.hopfield_tank.penalties import compute_energy_terms
from hopsolve.networks.hopfield_tank.search import HopfieldTankSearch
from hopsolve.problems.base import Problem

MAX_EDGES_PER_CITY = 8


def record_frames(problem: Problem, settings: HopfieldTank, context: SolveContext) -> Recording:
    search = HopfieldTankSearch(problem, settings, context)
    stages = search.iterate_stages(context.rng.spawn(1)[0], FRAME_COUNT)
    frames = {step: outputs.astype(np.float64) for step, outputs in stages}
    grids = list(frames.values())
    energies = [compute_energy_terms(grid, search.layout, search.settings) for grid in grids]
    tour_grids = grids if search.layout.is_ring else []
    return Recording(
        problem=problem,
        steps=list(frames),
        step_name="step" if settings.schedule == "classic" else "sweep",
        energy={term: [energy[term] for energy in energies] for term in energies[0]},
        legs=[find_strongest_edges(grid, problem.size) for grid in tour_grids],
        grids=grids,
    )


def find_strongest_edges(grid: Doubles, city_count: int) -> WeightedEdges:
    """Weight each edge by the product of its cities' outputs at adjacent positions."""
    arc_strengths = (grid.T @ np.roll(grid, -1, axis=0))[:city_count, :city_count]
    tails, heads = np.triu_indices(city_count, 1)
    strengths = (arc_strengths + arc_strengths.T)[tails, heads].clip(0, 1)
    indices = strengths.argsort()[-MAX_EDGES_PER_CITY * city_count :]
    indices = indices[strengths[indices] > MIN_VISIBLE_OUTPUT]
    return WeightedEdges(np.column_stack((tails, heads))[indices], strengths[indices])
