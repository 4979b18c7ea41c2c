import numpy as np
import pytest

from hopsolve.exact.tour.graph import build_graph
from hopsolve.exact.tour.inequalities import encode_inequality
from hopsolve.exact.tour.relaxation import Relaxation
from hopsolve.exact.tour.safe_bound import Duals, EdgeBounds, EdgeSet, compute_safe_bound, fix_edges
from proof_helpers import NOT_STOPPED, draw_inequality, enumerate_tours, list_all_pairs, make_labels

SIZE = 7
PAIRS = list_all_pairs(SIZE)
TOURS = enumerate_tours(SIZE)


def make_edges(costs):
    return EdgeSet(PAIRS, build_graph(PAIRS, SIZE), costs)


def make_free_bounds():
    return EdgeBounds(np.zeros(len(PAIRS), np.bool_), np.ones(len(PAIRS), np.bool_))


def solve_with_subtour(edges, bounds):
    """Solve the LP with the subtour constraint of the nodes 0 to 2."""
    relaxation = Relaxation(edges, NOT_STOPPED)
    relaxation.add_edges(np.arange(0, len(PAIRS), 2))
    relaxation.add_inequalities([encode_inequality(make_labels(SIZE, range(3), []))])
    relaxation.add_edges(np.arange(1, len(PAIRS), 2))
    relaxation.set_bounds(bounds)
    return relaxation, relaxation.solve()


@pytest.mark.parametrize("magnitude", [1.0, 2.0**48, 2.0**62, 1e300, np.inf, np.nan])
def test_arbitrary_duals_give_a_valid_bound(magnitude):
    rng = np.random.default_rng(0)
    for _ in range(60):
        costs = rng.integers(2**50, size=len(PAIRS))
        witness = rng.choice(TOURS) > 0
        is_fixed = rng.random(len(PAIRS)) < 0.2
        bounds = EdgeBounds(is_fixed & witness, ~is_fixed | witness)
        cuts = [encode_inequality(make_labels(SIZE, *draw_inequality(rng, SIZE))) for _ in range(4)]
        duals = Duals(magnitude * rng.normal(size=SIZE), cuts, magnitude * rng.normal(size=4))
        is_allowed = ((bounds.lower <= TOURS) & (bounds.upper >= TOURS)).all(axis=1)
        bound = compute_safe_bound(make_edges(costs), bounds, duals)
        assert bound.value <= (TOURS[is_allowed] @ costs).min().item()


def test_optimal_duals_give_the_lp_value_and_fix_only_unusable_edges():
    rng = np.random.default_rng(0)
    fixed_count = 0
    for _ in range(30):
        is_crossing = np.not_equal(*(PAIRS < 3).T)
        edges = make_edges(rng.integers(2**40, size=len(PAIRS)) + 2**40 * is_crossing)
        bounds = make_free_bounds()
        relaxation, outcome = solve_with_subtour(edges, bounds)
        assert outcome == "optimal"
        values, duals = relaxation.get_solution()
        bound = compute_safe_bound(edges, bounds, duals)
        tour_costs = TOURS @ edges.costs
        assert bound.value == pytest.approx(edges.costs[relaxation.columns] @ values, rel=1e-9)
        assert bound.value <= tour_costs.min()
        max_cost = np.sort(tour_costs)[3].item()
        fix_edges(bounds, bound, max_cost)
        cheap_tours = TOURS[tour_costs <= max_cost]
        assert ((bounds.lower <= cheap_tours) & (bounds.upper >= cheap_tours)).all()
        fixed_count += np.count_nonzero(bounds.lower == bounds.upper)
    assert fixed_count > 100


def test_dual_ray_certifies_only_the_infeasible_bounds():
    edges = make_edges(np.zeros(len(PAIRS), np.int64))
    disconnected = make_free_bounds()._replace(upper=np.equal(*(PAIRS < 3).T))
    relaxation, outcome = solve_with_subtour(edges, disconnected)
    assert outcome == "infeasible"
    ray = relaxation.get_dual_ray()
    assert compute_safe_bound(edges, disconnected, ray).value > 0
    assert compute_safe_bound(edges, make_free_bounds(), ray).value <= 0
