"""LKH, through elkai, which is not free for commercial use.

Only this module uses elkai's private `_elkai`, for which pyproject.toml caps the version.
"""

import numpy as np
from elkai import _elkai

from hopsolve.baselines.costs import build_heuristic_costs
from hopsolve.baselines.protocol import BaselineOutput, Limits, announce_offset, solve_as_circuit
from hopsolve.problems.circuit import Circuit
from hopsolve.problems.tables import MAX_MATRIX_CITIES

MAX_COST = 2**22  # LKH multiplies costs by 100 and keeps them in 32 bits
PLANAR = ("EUC_2D", "CEIL_2D", "ATT", "MAN_2D", "MAX_2D", "euclidean")


def is_planar(circuit: Circuit) -> bool:
    """Whether LKH can be given the points themselves."""
    problem = circuit.problem
    points = problem.points
    if points is None or points.shape[1] < 2:
        return False
    return circuit.is_plain and problem.metric in PLANAR and not points[:, 2:].any()


def format_problem(circuit: Circuit) -> str:
    problem = circuit.problem
    header = f"TYPE: {'ATSP' if circuit.directed else 'TSP'}\nDIMENSION: {circuit.size}\n"
    if problem.points is not None and is_planar(circuit):
        points, metric = problem.points[:, :2], problem.metric
        extent = np.ptp(points, axis=0).max()
        if metric == "euclidean" or 2 * extent > MAX_COST:
            points = (points - points.min(axis=0)) * MAX_COST / 2 / (extent or 1)
        else:
            announce_offset(0)
        rows = "\n".join(f"{city} {x!r} {y!r}" for city, (x, y) in enumerate(points.tolist(), 1))
        kind = "EUC_2D" if metric == "euclidean" else metric
        return f"{header}EDGE_WEIGHT_TYPE: {kind}\nNODE_COORD_SECTION\n{rows}\nEOF\n"
    if circuit.size > MAX_MATRIX_CITIES:
        raise MemoryError(f"this needs a matrix, whose limit is {MAX_MATRIX_CITIES:,} cities")
    costs, offset = build_heuristic_costs(circuit, MAX_COST)
    announce_offset(offset)
    rows = "\n".join(" ".join(map(str, row.tolist())) for row in costs)
    layout = "EDGE_WEIGHT_TYPE: EXPLICIT\nEDGE_WEIGHT_FORMAT: FULL_MATRIX\n"
    return f"{header}{layout}EDGE_WEIGHT_SECTION\n{rows}\nEOF\n"


@solve_as_circuit
def solve(circuit: Circuit, limits: Limits) -> BaselineOutput:
    """Run LKH with its default settings."""
    return run_lkh(circuit, limits)


@solve_as_circuit
def solve_tuned(circuit: Circuit, limits: Limits) -> BaselineOutput:
    """Run LKH with Delaunay candidates, a short ascent, and restarts until the time limit."""
    candidates = "DELAUNAY" if is_planar(circuit) else "ALPHA"
    return run_lkh(circuit, limits, CANDIDATE_SET_TYPE=candidates, INITIAL_PERIOD=100, RUNS=1000)


@solve_as_circuit
def solve_popmusic(circuit: Circuit, limits: Limits) -> BaselineOutput:
    """Run LKH with POPMUSIC candidates, a short ascent, and greedy starts until the time limit."""
    return run_lkh(
        circuit,
        limits,
        # LKH rejects POPMUSIC for asymmetric distances.
        CANDIDATE_SET_TYPE="ALPHA" if circuit.directed else "POPMUSIC",
        INITIAL_PERIOD=100,
        INITIAL_TOUR_ALGORITHM="GREEDY",
        RUNS=1000,
    )


def run_lkh(circuit: Circuit, limits: Limits, **settings: object) -> BaselineOutput:
    text = format_problem(circuit)
    settings |= {
        "PROBLEM_FILE": ":stdin:",
        "TRACE_LEVEL": 1,
        "SEED": limits.seed % 2**30 + 1,
        "TIME_LIMIT": limits.remaining_seconds,
        "TOTAL_TIME_LIMIT": limits.remaining_seconds,
    }
    parameters = "".join(f"{name} = {value}\n" for name, value in settings.items())
    return BaselineOutput([city - 1 for city in _elkai.solve_problem(parameters, text)])
