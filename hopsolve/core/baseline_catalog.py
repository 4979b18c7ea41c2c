"""The baselines, and the problems that each supports."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from importlib.util import find_spec
from typing import Any

from hopsolve.core.network_settings import BINARY_KINDS
from hopsolve.problems.base import Problem
from hopsolve.problems.binary import BinaryProblem
from hopsolve.problems.qap import QAP
from hopsolve.problems.tsp import TSP


@dataclass(frozen=True, kw_only=True)
class Baseline:
    """One solver's set-up for some problem kinds.

    Attributes:
        function: As module:name within `hopsolve.baselines`.
        prize_function: The same for a tour with prizes, or None if the solver cannot skip stops.
        package: The package that the function imports.
        seconds_per_item: Sets the time limit when the user gives none.
        checks: Each returns why a problem is unsupported, or None.
        anytime: Whether one run shows when each improvement was found.
    """

    name: str
    title: str
    function: str
    prize_function: str | None = None
    package: str
    max_size: int
    seconds_per_item: float = 0.02
    problem_kinds: tuple[str, ...] = ("tsp",)
    checks: tuple[Callable[[Any], str | None], ...] = ()
    anytime: bool = True

    def get_function(self, problem: Problem) -> str | None:
        return self.prize_function if problem.has_prizes else self.function


def check_symmetric(problem: TSP) -> str | None:
    return "it supports only symmetric distances" if problem.directed else None


def check_prize_distances(problem: TSP) -> str | None:
    is_negative = problem.has_prizes and problem.matrix is not None and problem.matrix.min() < 0
    return "with prizes it supports no negative distances" if is_negative else None


def check_coupling_count(limit: int, problem: BinaryProblem) -> str | None:
    is_too_large = problem.form.couplings.nnz + problem.rows.factors.shape[1] > limit
    return f"too large; its limit is {limit:,} couplings" if is_too_large else None


def check_location_count(limit: int, problem: QAP) -> str | None:
    is_too_large = len(problem.locations) > limit
    return f"too large; its limit is {limit:,} locations" if is_too_large else None


def check_no_linear_costs(problem: QAP) -> str | None:
    return "it supports no linear costs" if problem.linear.any() else None


CPSAT = Baseline(
    name="cpsat",
    title="OR-Tools cpsat",
    function="cpsat:solve",
    prize_function="cpsat_quadratic:solve",
    package="ortools",
    max_size=600,
    seconds_per_item=0.2,
)
LKH = Baseline(name="lkh", title="LKH", function="lkh:solve", package="elkai", max_size=100_000)
DWAVE = Baseline(
    name="dwave-sa",
    title="dwave annealer",
    function="dwave:solve_annealing",
    package="dwave",
    max_size=10**7,
    seconds_per_item=0.001,
    problem_kinds=BINARY_KINDS,
    checks=(partial(check_coupling_count, 50_000_000),),
)
CATALOG = (
    Baseline(
        name="routing",
        title="OR-Tools routing",
        function="routing:solve",
        prize_function="routing_prizes:solve",
        package="ortools",
        max_size=6_000,
        checks=(check_prize_distances,),
    ),
    CPSAT,
    replace(
        CPSAT,
        function="cpsat_quadratic:solve",
        max_size=200_000,
        seconds_per_item=0.01,
        problem_kinds=BINARY_KINDS,
        checks=(partial(check_coupling_count, 500_000),),
    ),
    replace(
        CPSAT,
        function="cpsat_quadratic:solve",
        max_size=100,
        problem_kinds=("qap",),
        checks=(partial(check_location_count, 100),),
    ),
    LKH,
    replace(LKH, name="lkh-tuned", title="LKH tuned", function="lkh:solve_tuned", max_size=10**6),
    replace(
        LKH,
        name="lkh-popmusic",
        title="LKH POPMUSIC",
        function="lkh:solve_popmusic",
        max_size=10**6,
    ),
    Baseline(
        name="fast-tsp",
        title="fast-tsp",
        function="fasttsp:solve",
        package="fast_tsp",
        max_size=20_000,
        checks=(check_symmetric,),
        anytime=False,
    ),
    Baseline(
        name="christofides",
        title="Christofides",
        function="christofides:solve",
        package="networkx",
        max_size=1_100,
        checks=(check_symmetric,),
    ),
    DWAVE,
    replace(
        DWAVE,
        name="dwave-sa-tuned",
        title="dwave annealer tuned",
        function="dwave:solve_tuned_annealing",
    ),
    replace(
        DWAVE,
        name="dwave-tabu",
        title="dwave tabu",
        function="dwave:solve_tabu",
        max_size=10_000,
        anytime=False,
    ),
    Baseline(
        name="scip",
        title="SCIP",
        function="scip:solve",
        package="pyscipopt",
        max_size=200_000,
        seconds_per_item=0.01,
        problem_kinds=BINARY_KINDS,
        checks=(partial(check_coupling_count, 500_000),),
    ),
    Baseline(
        name="scipy-faq",
        title="scipy FAQ",
        function="faq:solve",
        package="scipy",
        max_size=3_000,
        problem_kinds=("qap",),
        checks=(check_no_linear_costs,),
    ),
)
TITLES = {baseline.name: baseline.title for baseline in CATALOG}


def list_default_baselines(kind: str) -> list[str]:
    """Return the baselines that the option `compare` runs."""
    return [one.name for one in CATALOG if one.package == "ortools" and kind in one.problem_kinds]


def get_baseline(name: str, kind: str) -> Baseline:
    """Return the named baseline's set-up for `kind`, or its first one if it has none."""
    named = [baseline for baseline in CATALOG if baseline.name == name]
    return max(named, key=lambda baseline: kind in baseline.problem_kinds)


def get_skip_reason(baseline: Baseline, problem: Problem) -> str | None:
    """Return why the baseline cannot run on the problem, or None."""
    if problem.kind not in baseline.problem_kinds:
        return f"it does not solve a {type(problem).__name__}"
    if baseline.get_function(problem) is None:
        return "it cannot skip stops; use routing or cpsat"
    if problem.size > baseline.max_size:
        return f"too large; its limit is {baseline.max_size:,} {problem.item_noun}"
    for check in baseline.checks:
        if reason := check(problem):
            return reason
    if find_spec(baseline.package) is None:
        return f"the package {baseline.package} is not installed"
    return None
