"""Compile or load the kernels of a solve before its clock starts."""

from collections.abc import Callable, Iterable
from contextlib import nullcontext
from functools import cache, singledispatch
from threading import Event
from typing import Any, cast

import numpy as np

from hopsolve.core.context import SolveContext
from hopsolve.core.network_settings import EdgeNetwork, Network
from hopsolve.core.options import Options, ResolvedOptions, resolve_options
from hopsolve.engine.factory import create_coordinator, get_coordinator_class
from hopsolve.engine.registry import NETWORK_SPECS, get_spec
from hopsolve.engine.small_tours import warm_up_small_tour_kernels
from hopsolve.engine.warmup_worker import compile_in_parallel
from hopsolve.jit.decorators import warn_when_compiling
from hopsolve.networks.edge.spec import EDGE_SPEC
from hopsolve.problems.base import Problem
from hopsolve.problems.binary import QUBO, BinaryProblem
from hopsolve.problems.metrics import is_vector_formula
from hopsolve.problems.qap import QAP
from hopsolve.problems.tsp import TSP
lazy from hopsolve.networks.edge.small_search import compile_anneal
lazy from hopsolve.networks.spin.graph import is_dense
lazy from hopsolve.networks.spin.search import MIN_DISCRETE_NEURONS, MIN_POPULATION_NEURONS
lazy from hopsolve.tours.instance import MAX_SCANNED_CITIES, is_triangulated

ProblemFactory = Callable[[np.random.Generator], Problem]


def create_small_tour(rng: np.random.Generator) -> Problem:
    return TSP.from_points(rng.random((12, 2)))


def create_triangulated_tour(rng: np.random.Generator) -> Problem:
    return TSP.from_points(rng.random((MAX_SCANNED_CITIES + 1, 2)))


def create_vector_tour(rng: np.random.Generator) -> Problem:
    return TSP.from_points(rng.random((MAX_SCANNED_CITIES + 1, 4)))


@cache
def add_prizes(create_tour: ProblemFactory) -> ProblemFactory:
    """Return the factory of the same tour with optional stops."""
    return lambda rng: cast(TSP, create_tour(rng)).with_route(max_length=2)


def create_small_qap(rng: np.random.Generator) -> Problem:
    return QAP(rng.random((6, 6)), rng.random((6, 6)))


def create_small_qubo(rng: np.random.Generator) -> Problem:
    return QUBO(rng.normal(size=(6, 6)))


def create_sparse_qubo(rng: np.random.Generator) -> Problem:
    return QUBO(np.diag(rng.normal(size=MIN_POPULATION_NEURONS), 1))


def create_population_qubo(rng: np.random.Generator) -> Problem:
    return QUBO(rng.normal(size=(MIN_POPULATION_NEURONS,) * 2))


def create_dense_qubo(rng: np.random.Generator) -> Problem:
    return QUBO(rng.normal(size=(MIN_DISCRETE_NEURONS,) * 2))


PROBLEM_FACTORIES = (
    create_small_tour,
    create_triangulated_tour,
    create_vector_tour,
    create_small_qap,
    create_small_qubo,
    create_sparse_qubo,
    create_population_qubo,
    create_dense_qubo,
)


@singledispatch
def select_problem_factories(problem: Problem) -> list[ProblemFactory]:
    """Return the factories of tiny problems whose solves call the same kernels as `problem`'s."""
    raise NotImplementedError(f"no warm-up problem is registered for {type(problem).__name__}")


@select_problem_factories.register
def select_tour_factories(problem: TSP) -> list[ProblemFactory]:
    create_tour: ProblemFactory = create_small_tour
    if is_triangulated(problem):
        is_vector = is_vector_formula(problem.geometry[0])
        create_tour = create_vector_tour if is_vector else create_triangulated_tour
    return [add_prizes(create_tour) if problem.has_prizes else create_tour]


@select_problem_factories.register
def select_qap_factories(problem: QAP) -> list[ProblemFactory]:
    return [create_small_qap]


@select_problem_factories.register
def select_binary_factories(problem: BinaryProblem) -> list[ProblemFactory]:
    free_count = int(np.count_nonzero(problem.clamps == 0))
    if free_count < MIN_POPULATION_NEURONS:
        return [create_small_qubo]
    # Contraction can turn a sparse graph into a dense one, and a dense one into a sparse one.
    if free_count >= MIN_DISCRETE_NEURONS and is_dense(free_count, problem.form.couplings.nnz):
        return [create_sparse_qubo, create_dense_qubo]
    return [create_sparse_qubo, create_population_qubo]


def prepare_kernels(problem: Problem, options: ResolvedOptions) -> None:
    """Load or compile the kernels, and import the modules, that this solve will use."""
    get_spec(options.network).prepare_device(options.device)
    get_coordinator_class(problem).import_modules(problem, options)
    network = get_spec(options.network).create_warmup_case(options.network)
    for create_problem in select_problem_factories(problem):
        run_warmup_solve(network, create_problem)


def warm_up_all_kernels(device: str = "cpu") -> None:
    """Load or compile the kernels of every network, for the CPU and for `device`."""
    for spec in NETWORK_SPECS.values():
        if device in spec.devices:
            spec.prepare_device(device)
    for create_problem in PROBLEM_FACTORIES:
        kind = create_problem(np.random.default_rng(0)).kind
        for spec in NETWORK_SPECS.values():
            for network in spec.warmup_settings:
                if kind in network.problem_kinds:
                    run_warmup_solve(network, create_problem)
    run_warmup_solve(EDGE_SPEC.warmup_settings[0], add_prizes(create_small_tour))


@cache
def run_warmup_solve(network: Network, create_problem: ProblemFactory) -> None:
    problem = create_problem(np.random.default_rng(0))
    options = resolve_options(Options(network=network, seed=0, threads=1, polish=True), problem)
    is_edge_network = isinstance(network, EdgeNetwork)
    is_full_tour = is_edge_network and not problem.has_prizes
    with (
        warn_when_compiling(),
        compile_in_parallel(has_prizes=problem.has_prizes) if is_edge_network else nullcontext(),
        WarmupContext(options, Event(), problem.size) as context,
    ):
        if is_full_tour:  # first, as it takes longest and the worker compiles the others meanwhile
            compile_anneal()
        create_coordinator(problem, context, None).warm_up_kernels()
        if is_full_tour and create_problem is create_small_tour:
            warm_up_small_tour_kernels(problem, context)


class WarmupContext(SolveContext):
    """Runs tasks on the calling thread, where Ctrl-C can interrupt a compilation."""

    def map_tasks[Output](
        self, task: Callable[..., Output], *arguments: Iterable[Any]
    ) -> list[Output]:
        return list(map(task, *arguments, strict=False))
