"""The Potts network's parts against brute force and scipy, on random integer programs."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy.optimize import linprog
from scipy.sparse import csr_array

import hopsolve as hs
from hopsolve.jit.simd import LANES
from hopsolve.networks.potts import dynamics
from hopsolve.networks.potts.annealer import (
    DEFAULT_PARAMETERS,
    AnnealPlan,
    create_replicas,
    run_anneal,
)
from hopsolve.networks.potts.folded_groups import find_folded_groups
from hopsolve.networks.potts.layout import Layout
from hopsolve.networks.potts.presolve import reduce_program
from hopsolve.networks.potts.relaxation import Relaxation
from hopsolve.problems.program import IntegerProgram, RowProducts, Rows

NOT_STOPPED = np.zeros(1, bool)
DEFAULT_EXPONENTS = np.zeros((LANES, len(DEFAULT_PARAMETERS)))


def make_program(seed, *, is_linear=False):
    """Return 7 variables with a group, integers and, unless linear, products and a soft row."""
    rng = np.random.default_rng(seed)
    lower = np.array([0, 0, 0, 0, 0, -2, 1.0])
    upper = np.array([1, 1, 1, 1, 1, 2, 3.0])
    witness = np.append([1, 0, 0], rng.integers(lower[3:], upper[3:] + 1))
    matrix = np.vstack(
        ([1, 1, 1, 0, 0, 0, 0], rng.integers(-3, 4, (3, 7)) * rng.integers(2, size=(3, 7)))
    )
    rows = Rows.from_matrix(matrix.astype(float), np.zeros(4), np.zeros(4))
    couplings = np.zeros((7, 7))
    squares = np.zeros(7)
    if not is_linear:
        ends = rng.integers(7, size=(2, 5))
        rows = replace(
            rows,
            products=RowProducts(
                rng.integers(2, 4, 5), *ends, rng.integers(-2, 3, 5).astype(float)
            ),
            is_hard=np.array([True, True, True, False]),
            linear_penalties=np.array([0, 0, 0, 2.0]),
            square_penalties=np.array([0, 0, 0, seed % 2]),
        )
        couplings = np.triu(rng.integers(-3, 4, (7, 7)), 1).astype(float)
        squares[5:] = rng.integers(-1, 3, 2)
    activities = rows.compute_activities(witness.astype(float))
    below, above = rng.choice([0, 1, np.inf], (2, 4))
    below[0], above[0] = seed % 3 == 0, 0
    return IntegerProgram(
        offset=5.0,
        linear=rng.integers(-9, 10, 7).astype(float),
        squares=squares,
        couplings=csr_array(couplings + couplings.T),
        lower=lower,
        upper=upper,
        rows=replace(rows, lower=activities - below, upper=activities + above),
    )


def evaluate_state(program, x):
    """Return the cost and the number of violated hard rows, with plain loops."""
    rows = program.rows
    cost = program.offset + program.linear @ x + program.squares @ x**2
    cost += x @ np.triu(program.couplings.toarray()) @ x
    violated_count = 0
    for row, coefficients in enumerate(rows.matrix.toarray()):
        terms = zip(*rows.products, strict=True)
        activity = coefficients @ x + sum(v * x[i] * x[j] for r, i, j, v in terms if r == row)
        violation = max(rows.lower[row] - activity, activity - rows.upper[row], 0)
        if rows.is_hard[row]:
            violated_count += violation > 0
        else:
            cost += (
                rows.linear_penalties[row] * violation + rows.square_penalties[row] * violation**2
            )
    return cost, violated_count


def enumerate_feasible(program):
    ranges = map(np.arange, program.lower, program.upper + 1, strict=True)
    scores = {x: evaluate_state(program, np.array(x)) for x in product(*ranges)}
    return {x: cost for x, (cost, violated_count) in scores.items() if not violated_count}


@pytest.mark.parametrize("seed", range(12))
def test_presolve_keeps_every_feasible_state_and_its_cost(seed):
    program = make_program(seed, is_linear=seed % 2 == 0)
    reduction = reduce_program(program, program.lower, program.upper)
    reduced = enumerate_feasible(reduction.program)
    expanded = {tuple(reduction.expand_solution(np.array(x))): cost for x, cost in reduced.items()}
    assert expanded == enumerate_feasible(program)


def test_presolve_follows_a_chain_of_implications_to_a_contradiction():
    matrix = (np.eye(6) - np.eye(6, k=1))[:5]  # x[i] <= x[i + 1]
    program = replace(
        hs.QUBO(np.zeros((6, 6))).to_program(),
        rows=Rows.from_matrix(matrix, np.full(5, -np.inf), np.zeros(5)),
    )
    first_is_one = np.eye(6)[0]
    reduction = reduce_program(program, first_is_one, program.upper)
    assert reduction.program.size == 0
    assert reduction.base.tolist() == [1] * 6
    assert reduce_program(program, first_is_one, 1 - np.eye(6)[5]) is None


@pytest.mark.parametrize("seed", range(12))
def test_relaxation_converges_to_the_lp_optimum_from_below(seed):
    original = make_program(seed, is_linear=True)
    program = reduce_program(original, original.lower, original.upper).program
    relaxation = Relaxation(program, program.linear, program.lower)
    matrix = program.rows.matrix.toarray()
    limits = np.append(program.rows.upper, -program.rows.lower)
    inequalities = np.vstack((matrix, -matrix))[np.isfinite(limits)], limits[np.isfinite(limits)]
    bounds = np.column_stack((program.lower, program.upper))
    expected = linprog(program.linear, *inequalities, bounds=bounds).fun
    assert relaxation.bound <= expected + 1e-9
    relaxation.run_iterations(1e8, NOT_STOPPED)
    assert expected - 1e-3 <= relaxation.bound <= expected + 1e-9


@pytest.mark.parametrize("seed", range(12))
def test_running_totals_match_a_fresh_evaluation_in_every_lane(seed):
    original = make_program(seed)
    program = reduce_program(original, original.lower, original.upper).program
    layout = Layout(program, np.zeros(len(program.rows)), 8.0)
    plan = AnnealPlan(exponents=DEFAULT_EXPONENTS + 2, sweep_count=30)
    replicas = create_replicas(layout, plan, np.random.default_rng(seed))
    dynamics.run_sweeps(layout.network, replicas, (0.0, 0.1), 30, NOT_STOPPED)
    states = [layout.to_program_order(replicas.values[lane::LANES]) for lane in range(LANES)]
    costs, violated_counts = np.transpose([evaluate_state(program, x) for x in states])
    totals = replicas.totals.reshape(-1, LANES)
    assert len(set(costs)) > 1
    assert totals[dynamics.VIOLATED // LANES].tolist() == violated_counts.tolist()
    assert np.ptp(8 * totals[dynamics.COST // LANES] - costs) == pytest.approx(0, abs=1e-3)


@pytest.mark.parametrize("seed", range(12))
def test_one_anneal_finds_the_optimum_of_a_small_program(seed):
    original = make_program(seed)
    reduction = reduce_program(original, original.lower, original.upper)
    layout = Layout(reduction.program, np.zeros(len(reduction.program.rows)), 8.0)
    plan = AnnealPlan(exponents=DEFAULT_EXPONENTS, sweep_count=300)
    output = run_anneal(layout, plan, np.random.default_rng(seed), NOT_STOPPED)
    feasible = enumerate_feasible(original)
    assert feasible[tuple(reduction.expand_solution(output.solution))] == min(feasible.values())


def make_assignment_model(costs, sizes, capacity, row_scale=1):
    jobs, agents = map(range, costs.shape)
    constraints = {f"job_{j}": hs.Constraint.one_hot([(j, a) for a in agents]) for j in jobs}
    for a in agents:
        loads = {(j, a): row_scale * int(sizes[j, a]) for j in jobs}
        constraints[f"load_{a}"] = hs.Constraint(loads, "<=", row_scale * capacity)
    return hs.QuadraticModel(
        {(j, a): int(costs[j, a]) for j in jobs for a in agents}, None, constraints
    )


COSTS, SIZES = np.random.default_rng(3).integers(5, 30, (2, 30, 5))


@pytest.fixture(scope="module")
def proven_assignment():
    result = hs.solve(make_assignment_model(COSTS, SIZES, 75), network="spin", prove=True, seed=1)
    assert result.status == "optimal"
    return result


@pytest.mark.parametrize("change", ["none", "shift", "row_scale", "big_m"])
def test_shifts_scales_and_big_m_costs_do_not_move_the_optimum(proven_assignment, change):
    shift = 10**6 if change == "shift" else 0
    is_unused = np.reshape(proven_assignment.solution, COSTS.shape) == 0
    is_forbidden = is_unused & (COSTS % 5 == 0) & (change == "big_m")
    costs = np.where(is_forbidden, 10**12, COSTS + shift)
    model = make_assignment_model(costs, SIZES, 75, 1000 if change == "row_scale" else 1)
    result = hs.solve(model, network="potts", restarts=640, seed=1, threads=2)
    assert result.objective == proven_assignment.objective + 30 * shift
    assert result.found_by == "network"
    loads = (np.eye(5)[:, None] * SIZES).reshape(5, -1)
    jobs = np.kron(np.eye(30), np.ones(5))
    upper = ~is_forbidden.ravel()
    bounds = np.column_stack((np.zeros(150), upper))
    relaxed = linprog(COSTS.ravel(), loads, [75] * 5, jobs, np.ones(30), bounds).fun
    assert result.bound - 30 * shift == np.ceil(relaxed)


def test_the_duals_prove_an_assignment_optimal_without_a_proof():
    result = hs.solve(make_assignment_model(COSTS, SIZES, 10**4), network="potts", seed=1)
    assert result.status == "optimal"
    assert result.objective == COSTS.min(axis=1).sum()


def test_a_fixed_weight_is_kept_and_reported():
    weights = {f"load_{a}": 1e-6 for a in range(5)}
    model = make_assignment_model(COSTS, SIZES, 60)
    result = hs.solve(model, network=hs.PottsNetwork(weights=weights), restarts=32, seed=1)
    assert result.status == "no_solution"
    assert result.network.weights.items() >= weights.items()
    assert any(result.violations[name] for name in weights)
    assert all(result.energy[name] == 1e-6 * result.violations[name] ** 2 for name in weights)
    assert "is fixed" in result.message


def test_the_default_names_the_network_that_found_the_solution_and_repeats():
    model = make_assignment_model(COSTS + 1000, SIZES, 75)
    first, second = (hs.solve(model, seed=5, threads=2) for _ in range(2))
    assert isinstance(first.network, hs.PottsNetwork)
    assert first.solution == second.solution
    assert first.restarts == second.restarts


def make_folded_tour(penalty_factor):
    tour = hs.TSP.from_points(np.random.default_rng(0).random((12, 2)) * 100, metric="EUC_2D")
    distances = tour.distance_matrix()
    same_line = np.kron(np.eye(12), np.ones((12, 12))) + np.kron(np.ones((12, 12)), np.eye(12))
    penalty = penalty_factor * distances.max()
    matrix = np.kron(np.roll(np.eye(12), 1, axis=1), distances) + penalty * (
        same_line - 4 * np.eye(144)
    )
    return tour, hs.QUBO(matrix.astype(int), int(24 * penalty))


@pytest.mark.parametrize("penalty_factor", [1, 100])
def test_one_hot_penalties_in_a_qubo_become_groups(penalty_factor):
    tour, qubo = make_folded_tour(penalty_factor)
    groups = {frozenset(group.tolist()) for group in find_folded_groups(qubo.to_program())}
    grid = np.arange(144).reshape(12, 12)
    assert groups == {frozenset(line) for line in (*grid.tolist(), *grid.T.tolist())}
    assert hs.solve(qubo, seed=1).objective == hs.solve(tour, prove=True).objective


@pytest.mark.parametrize("density", [0.05, 0.5, 1])
def test_an_ordinary_qubo_has_no_groups(density):
    rng = np.random.default_rng(0)
    edges = np.triu(rng.random((60, 60)) < density, 1)
    cut = hs.QUBO(2 * edges - np.diag((edges + edges.T).sum(axis=0)))
    for qubo in (cut, hs.QUBO(rng.integers(-9, 10, (60, 60)) * edges - 20 * np.eye(60, dtype=int))):
        assert find_folded_groups(qubo.to_program()) == []
