"""Models with integers, spins, quadratic constraints, ranges and soft constraints."""

import math

import numpy as np
import pytest
from scipy.optimize import Bounds, LinearConstraint
from scipy.sparse import coo_array, csr_array

import hopsolve as hs
from hopsolve import Constraint, QuadraticModel
from hopsolve.problems.weights import derive_constraint_weights
from random_models import generate_case


@pytest.mark.parametrize("seed", range(40))
def test_scorer_program_and_bounds_agree_with_exact_arithmetic(seed):
    case = generate_case(seed)
    model = case.model
    program = model.to_program()
    for state, expected in list(case.costs.items())[::3]:
        assert model.compute_cost(state) == pytest.approx(expected, abs=1e-9)
        values = model.to_program_values(np.array(state))
        assert model.from_program_values(values).tolist() == list(state)
        assert ((program.lower <= values) & (values <= program.upper)).all()
        violations = program.rows.compute_violations(values)[program.rows.is_hard]
        assert (violations < 1e-9).all() == (expected < math.inf)
        if expected < math.inf:
            assert program.compute_cost(values) == pytest.approx(expected, abs=1e-9)
    assert np.prod(program.upper - program.lower + 1) == len(case.costs)
    assert model.compute_trivial_bound() <= case.min_cost + 1e-9
    assert case.min_cost == math.inf or model.find_infeasibility_reason() is None
    assert model.is_integral == (seed % 2 == 0)
    assert ((derive_constraint_weights(model, {}) == 0) == model.rows.is_soft).all()


@pytest.mark.parametrize(
    "problem",
    [
        hs.QUBO([[1, -3], [0, 1.5]], 2, sense="maximize"),
        hs.Ising([1, -2], [[0, 3], [0, 0]], 4, clamped={0: -1}),
        hs.MaxCut([[0, 2], [2, 0]]),
    ],
)
def test_program_of_binary_problem_has_the_same_costs(problem):
    program = problem.to_program()
    for values in np.array([[0.0, 0.0], [0.0, 1.0]]):
        solution = problem.from_program_values(values)
        assert program.compute_cost(values) == problem.compute_cost(solution)
    assert program.upper[0] == (0 if problem.clamps[0] else 1)


@pytest.mark.parametrize(("sense", "expected"), [("minimize", 43), ("maximize", -23)])
def test_penalty_worsens_objective_in_either_sense(sense, expected):
    constraints = {"cap": Constraint(["x"], "<=", 7, penalty=5, square_penalty=2)}
    model = QuadraticModel({"x": 1}, None, constraints, bounds={"x": (0, 10)}, sense=sense)
    assert model.objective([10]) == expected
    assert model.violations([10]) == {"cap": 3}


def test_clamp_fixes_interior_value():
    model = QuadraticModel({"x": 1}, bounds={"x": (-3, 9)}, clamped={"x": 4})
    assert [model.objective([value]) for value in (3, 4)] == [math.inf, 4]
    assert model.with_clamped({"x": -2}).objective([-2]) == -2


def test_list_of_pairs_gives_each_variable_its_bounds():
    domains = QuadraticModel([1, 2], bounds=[(0, 3), (-1, 4)]).domains
    assert domains.lower.tolist() == [0, -1]
    assert domains.upper.tolist() == [3, 4]


def test_equal_bounds_fix_binary_variable_in_export():
    export = hs.to_qubo(QuadraticModel({"x": 1, "y": -1}, bounds={"x": (1, 1)}))
    assert export.decode([1, 1]) == [1, 1]
    assert export.decode([0, 1]) is None


def test_tolerance_grows_with_variable_magnitude():
    constraints = {"c": Constraint({"x": 0.1, "y": -0.3}, "==", 0)}
    model = QuadraticModel(constraints=constraints, bounds=(0, 10**9))
    assert model.objective([3 * 10**8, 10**8]) == 0
    assert model.objective([3 * 10**8 + 1, 10**8]) == math.inf


def test_large_integer_objective_does_not_overflow():
    model = QuadraticModel(None, {("x", "x"): 10**9}, bounds={"x": (0, 10**7)})
    assert model.objective([10**7]) == 1e23


@pytest.mark.parametrize("to_matrix", [np.array, csr_array])
def test_from_matrices_reads_scipy_objects(to_matrix):
    constraints = LinearConstraint(to_matrix([[1, 1], [1, -1]]), [-np.inf, 0], [5, 2])
    model = QuadraticModel.from_matrices(
        [1, -2], to_matrix([[1, 1], [2, 0]]), constraints, Bounds([-1, 0], 4.5), labels="ab"
    )
    assert model.objective({"a": 3, "b": 2}) == 3 - 4 + 9 + 18
    assert model.violations([4, 0]) == {"c0": 0, "c1": 2}
    assert model.violations([-1, 4]) == {"c0": 0, "c1": 5}
    assert model.domains.upper.tolist() == [4, 4]


def test_from_matrices_names_rows_of_several_blocks():
    blocks = [LinearConstraint([1, 1], ub=1), (np.eye(2), 0, None)]
    assert QuadraticModel.from_matrices(constraints=blocks).constraint_names == ("c0", "c1", "c2")
    model = QuadraticModel.from_matrices([1, 1], constraints=dict(zip("ab", blocks, strict=True)))
    assert model.constraint_names == ("a_0", "b_0", "b_1")
    assert model.is_plain_binary


def build_model(constraint=None, **options):
    return QuadraticModel({"lots": 1, "b": 1}, None, constraint and {"c": constraint}, **options)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: build_model(bounds={"lots": (0, math.inf)}), "'lots' is unbounded"),
        (lambda: build_model(bounds={"lots": (None, 3)}), "'lots' is unbounded"),
        (lambda: build_model(bounds={"lots": (0, math.nan)}), "'lots' has the bounds 0 and nan"),
        (lambda: build_model(bounds={"lots": (0, 1e12)}), "past the limit of ±2,147,483,647"),
        (lambda: build_model(bounds={"lots": (3, 2)}), "between which there is no integer"),
        (lambda: build_model(bounds={"lots": 15}), "'lots' must have a pair"),
        (lambda: build_model(bounds={"lots": (0, "9")}), "bounds: must hold only numbers"),
        (lambda: build_model(bounds={"lot": (0, 3)}), "no variable 'lot'. Did you mean 'lots'"),
        (lambda: build_model(bounds=Bounds([0, 0, 0], 1)), "must have 2 values"),
        (lambda: build_model(bounds=((0, 3), (1, 4))), "ambiguous for two variables"),
        (lambda: build_model(bounds={"lots": (0, [1, 2])}), "bounds: has the shape"),
        (lambda: build_model(bounds=15), "bounds: must be a dict"),
        (lambda: build_model(bounds=(0, 5), spins=["b"]), "'b' is a spin"),
        (lambda: build_model(spins=["b"], clamped={"b": 0}), "'b' must be -1 or 1, not 0"),
        (lambda: build_model(bounds=(0, 5), clamped={"b": 6}), "an integer from 0 to 5, not 6"),
        (lambda: build_model(bounds=(0, 5)).objective([1.5, 0]), "from 0 to 5, not 1.5"),
        (lambda: Constraint(["b"], "<=", 1, penalty=0), "penalty: must be greater than 0"),
        (lambda: Constraint(["b"], "<=", 1, penalty=math.nan), "penalty: must be a finite"),
        (lambda: Constraint(["b"], "<=", (1, 2)), "with the relation 'between'"),
        (lambda: Constraint(["b"], "between", 1), "must be a pair"),
        (lambda: Constraint(None, "<=", 1, quadratic={"b": 1}), "'b' is not a pair"),
        (lambda: build_model(Constraint(["b"], "between", (2, 1))), "exceeds its upper limit"),
        (lambda: build_model(Constraint(["b"], "<=", math.nan)), "'c' holds nan"),
        (lambda: build_model(Constraint([], "<=", 1, {("b", "lots"): math.nan})), "'c' holds nan"),
        (
            lambda: build_model(Constraint([], "<=", 1, {("b", "z"): 1}), labels=["lots", "b"]),
            "there is no variable 'z'",
        ),
        (
            lambda: build_model(Constraint([], "<=", 1, {("b", "lots"): 1}), bounds=(0, 10**9)),
            "the product of 'lots' and 'b' can reach 1e.18",
        ),
        (lambda: QuadraticModel.from_matrices([1], bounds=Bounds()), "0 is unbounded"),
        (lambda: QuadraticModel.from_matrices([1], None, ([[1, 1]], 0, 1)), "has 2 columns"),
        (lambda: QuadraticModel.from_matrices([1], None, np.eye(1)), "must be a scipy"),
        (
            lambda: QuadraticModel.from_matrices([1], None, (coo_array((10**9, 1)), 0, 1)),
            "1,000,000,000 rows are past the limit",
        ),
    ],
)
def test_invalid_input_names_its_cause(build, message):
    with pytest.raises(hs.InputError, match=message):
        build()
