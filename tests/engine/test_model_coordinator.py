"""Feasibility checks, conflicts and least violated states, against brute force."""

import json
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import numpy as np
import pytest

import hopsolve as hs
from hopsolve.engine import model_coordinator
from hopsolve.engine.model_coordinator import ModelCoordinator
from hopsolve.exact.farkas import find_relaxed_conflict
from hopsolve.formats.result_json import format_json
from random_models import ModelCase, generate_case, measure_violation

OPTIONS = {"seed": 1, "threads": 1}
# Too few and too short restarts to solve `create_equations`.
WEAK_NETWORK = hs.BoltzmannMachine(steps=1)


def create_pigeonhole(pigeons=4, holes=3, other_count=30):
    """Return an infeasible model with some irrelevant constraints, and its only conflict."""
    conflict = {
        f"pigeon_{p}": hs.Constraint([(p, h) for h in range(holes)], ">=", 1)
        for p in range(pigeons)
    }
    for h in range(holes):
        conflict[f"hole_{h}"] = hs.Constraint([(p, h) for p in range(pigeons)], "<=", 1)
    others = {
        f"other_{i}": hs.Constraint([f"a{i}", f"a{i + 1}"], "<=", 1) for i in range(other_count)
    }
    return hs.QuadraticModel(constraints=others | conflict), list(conflict)


def create_equations():
    rng = np.random.default_rng(0)
    matrix = rng.integers(1, 1000, (3, 18))
    limits = matrix @ rng.integers(2, size=18)
    return hs.QuadraticModel.from_matrices(np.arange(18), None, (matrix, limits, limits))


def is_satisfiable(case, names):
    constraints = [case.arguments["constraints"][name] for name in names]
    states = (dict(zip(case.values, x, strict=True)) for x in product(*case.values.values()))
    return any(not any(measure_violation(one, state) for one in constraints) for state in states)


def generate_infeasible_case(seed):
    """Add the constraints of other cases, each satisfiable alone, until they conflict."""
    case = generate_case(seed)
    constraints = {}
    for other_seed in range(1000 + seed, 1200 + seed):
        for name, constraint in generate_case(other_seed).arguments["constraints"].items():
            single = ModelCase(case.values, {"constraints": {name: constraint}})
            if is_satisfiable(single, [name]):
                constraints[f"{name}_{other_seed}"] = constraint
        case = ModelCase(case.values, case.arguments | {"constraints": constraints})
        hard = [k for k, one in constraints.items() if not (one.penalty or one.square_penalty)]
        if not is_satisfiable(case, hard):
            return case, hard
    raise AssertionError(f"the constraints of seed {seed} never conflict")


@pytest.mark.parametrize("seed", range(12))
def test_conflict_is_irreducible(seed):
    case, hard_names = generate_infeasible_case(seed)
    result = hs.solve(case.model, restarts=4, **OPTIONS)
    assert result.status == "infeasible"
    assert set(result.conflict) <= set(hard_names)
    assert not is_satisfiable(case, result.conflict)
    for name in result.conflict:
        assert is_satisfiable(case, set(result.conflict) - {name})
    expected = {
        name: pytest.approx(float(measure_violation(constraint, result.best_infeasible)))
        for name, constraint in case.arguments["constraints"].items()
    }
    assert result.violations == expected


@pytest.mark.parametrize("options", [{}, {"restarts": 8}, {"time_limit": 1.5}, {"prove": True}])
def test_infeasible_model_is_explained(options):
    model, conflict = create_pigeonhole()
    result = hs.solve(model, **OPTIONS, **options)
    assert result.status == "infeasible"
    assert result.conflict == conflict
    assert "'pigeon_0', 'pigeon_1'" in result.message
    assert "Fewer" not in result.message
    assert result.violations == model.violations(result.best_infeasible)
    assert np.count_nonzero(list(result.violations.values())) == 1


def test_conflict_that_is_not_minimised_says_so(monkeypatch):
    monkeypatch.setattr(model_coordinator, "MAX_CONFLICT_EFFORT", 1e-9)
    model, conflict = create_pigeonhole(other_count=5)
    result = hs.solve(model, restarts=8, **OPTIONS)
    assert set(conflict) < set(result.conflict)
    assert "Fewer of them may conflict" in result.message


def test_unsatisfiable_constraint_is_the_conflict():
    constraints = {
        "pick": hs.Constraint.one_hot(["c", "d"]),
        "sum": hs.Constraint(["a", "b"], ">=", 3),
    }
    result = hs.solve(hs.QuadraticModel(constraints=constraints), **OPTIONS)
    assert result.conflict == ["sum"]
    assert result.violations == {"pick": 0, "sum": 1}


def test_solution_of_the_check_is_credited_to_the_proof():
    result = hs.solve(create_equations(), network=WEAK_NETWORK, restarts=2, **OPTIONS)
    assert result.found_by == "proof"
    assert result.network_objective is None
    assert result.best_infeasible is None
    assert not any(result.violations.values())


def test_check_waits_for_the_networks_and_starts_them_again(monkeypatch):
    calls = []
    check_feasibility = ModelCoordinator.check_feasibility

    def record_call(coordinator, max_effort):
        calls.append((coordinator.elapsed_fraction, coordinator.search.restarts))
        check_feasibility(coordinator, max_effort)

    monkeypatch.setattr(ModelCoordinator, "check_feasibility", record_call)
    rng = np.random.default_rng(0)
    matrix = rng.integers(1, 1000, (40, 40))
    limits = matrix @ rng.integers(2, size=40)
    model = hs.QuadraticModel.from_matrices(np.arange(40), None, (matrix, limits, limits))
    result = hs.solve(model, network=WEAK_NETWORK, time_limit=2, **OPTIONS)
    [(elapsed_fraction, restarts)] = calls
    assert elapsed_fraction > 0.65
    assert result.found_by == "proof"
    assert result.restarts > restarts


def test_fixed_weights_skip_the_check():
    model, _ = create_pigeonhole()
    result = hs.solve(model, network=hs.SpinNetwork(weights={"hole_*": 0}), restarts=8, **OPTIONS)
    assert result.status == "no_solution"
    assert result.conflict == []
    assert set(result.get_energy("hole_*").values()) == {0}
    assert any(result.get_violations("hole_*").values())
    assert not any(result.get_violations("pigeon_*").values())


@pytest.mark.parametrize("weights", [{}, {"hole_?": 0.5}])
def test_every_interface_reports_the_same(client, weights):
    model, _ = create_pigeonhole()
    options = OPTIONS | {"network": hs.SpinNetwork(weights=weights), "restarts": 8}
    local = hs.solve(model, **options)
    job = client.submit_job(model, **options)
    for result in (client.solve(model, **options), client.wait_job(job.id)):
        assert result.best_infeasible == local.best_infeasible
        assert result.conflict == local.conflict
        assert result.network == local.network
    saved = json.loads(format_json(local.to_dict()))
    assert saved["best_infeasible"]["[0, 1]"] == local.best_infeasible[0, 1]
    assert saved["conflict"] == local.conflict
    with ThreadPoolExecutor(2) as executor:
        distributed = hs.solve(model, executor=executor, **options | {"threads": 2})
    assert distributed.conflict == local.conflict
    assert distributed.violations == model.violations(distributed.best_infeasible)
    assert (distributed.network.weights["hole_2"] == 0.5) == bool(weights)


@pytest.mark.parametrize("seed", range(12))
def test_farkas_certificate_is_a_conflict(seed):
    case, hard_names = generate_infeasible_case(seed)
    names = list(case.model.constraint_names)
    for subset in (hard_names, hard_names[: len(hard_names) // 2]):
        rows = find_relaxed_conflict(case.model, np.array([*map(names.index, subset)], int), 10)
        assert not len(rows) or not is_satisfiable(case, [names[row] for row in rows])


def test_farkas_certificate_respects_the_feasibility_tolerance():
    model, conflict = create_pigeonhole()
    rows = find_relaxed_conflict(model, np.arange(len(model.constraint_names)), 10)
    assert [model.constraint_names[row] for row in rows] == conflict
    third = np.float32(1 / 3)  # above 1/3, within its precision
    constraints = {
        "sum": hs.Constraint(dict.fromkeys("abc", third), "<=", 1),
        "all": hs.Constraint(dict.fromkeys("abc", 1), ">=", 3),
    }
    model = hs.QuadraticModel(constraints=constraints)
    assert model.objective([1, 1, 1]) == 0
    assert not len(find_relaxed_conflict(model, np.arange(2), 10))
