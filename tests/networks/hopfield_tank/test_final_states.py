"""Each restart's objective and the final neuron matrix, through every interface's encoding."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import hopsolve as hs
from hopsolve.core.neurons import MAX_REPORTED_OUTPUTS, NeuronState
from hopsolve.core.options import validate_options
from hopsolve.formats.result_json import format_json
from hopsolve.networks.hopfield_tank import search
from hopsolve.v1.codec.results import ResultDecoder, encode_result
from hopsolve_server.workers.resume import merge_results

RNG = np.random.default_rng(0)
NAMES = [f"city {letter}" for letter in "abcdefghijkl"]
POINTS = RNG.random((len(NAMES), 2))
TOUR = hs.TSP.from_points(POINTS, labels=NAMES)
SHORT_ANNEAL = hs.HopfieldTank(steps=30)


def solve_tour(problem=TOUR, network=SHORT_ANNEAL, restarts=20, **options):
    return hs.solve(problem, network=network, restarts=restarts, **{"seed": 1} | options)


def check_consistency(result):
    objectives = [value for value in result.restart_objectives if value is not None]
    assert len(result.restart_objectives) == result.restarts
    assert len(objectives) == result.valid_restarts
    assert min(objectives) == result.network_objective
    tour = result.neurons.to_array().argmax(axis=0)
    assert TOUR.objective(tour) == pytest.approx(result.network_objective)
    assert result.neurons.row_labels == NAMES


def test_objectives_and_matrix_are_unpolished():
    check_consistency(solve_tour(polish=True))


def test_executor_tasks_are_merged():
    with ThreadPoolExecutor(2) as executor:
        check_consistency(solve_tour(executor=executor, threads=2))


def test_resumed_job_has_the_restarts_of_both_attempts():
    earlier, later = solve_tour(), solve_tour(seed=2)
    merged = merge_results(validate_options({"restarts": 40}), earlier, later)
    assert merged.restart_objectives == earlier.restart_objectives + later.restart_objectives
    check_consistency(merged)


@pytest.mark.parametrize("network", [SHORT_ANNEAL, hs.HopfieldTank(A=1)])
def test_message_and_json_preserve_both_fields(network):
    result = solve_tour(network=network)
    message = encode_result(result, TOUR)
    decoded = ResultDecoder(TOUR).decode_result(message, message.trace)
    assert decoded.restart_objectives == result.restart_objectives
    assert decoded.neurons == result.neurons
    saved = json.loads(format_json(result.to_dict()))
    assert saved["restart_objectives"] == result.restart_objectives
    assert saved["neurons"]["row_labels"] == NAMES


def test_matrix_without_a_valid_restart_shows_the_violation():
    result = solve_tour(network=hs.HopfieldTank(A=1), restarts=3)
    assert result.restart_objectives == [None] * 3
    assert (result.neurons.to_array() > 0.5).sum(axis=1).max() > 1


def test_open_tour_has_a_dummy_row():
    problem = hs.TSP.from_points(POINTS, labels=NAMES, open=True)
    neurons = solve_tour(problem, hs.HopfieldTank(), 2).neurons
    assert neurons.row_labels == [*NAMES, None]


def test_assignment_matrix_includes_fixed_and_dummy_facilities():
    problem = hs.QAP(RNG.integers(9, size=(4, 4)), RNG.integers(9, size=(6, 6)), fixed={1: 4})
    result = solve_tour(problem, hs.HopfieldTank(), 5)
    is_active = result.neurons.to_array() > 0.5
    assert is_active.argmax(axis=1)[:4].tolist() == result.solution
    assert is_active.sum(axis=0).tolist() == [1] * 6


def test_both_fields_are_bounded(monkeypatch):
    monkeypatch.setattr(search, "MAX_RECORDED_RESTARTS", 4)
    assert len(solve_tour().restart_objectives) == 4
    outputs = NeuronState.from_array(0.1 + 0.9 * np.eye(200)).outputs
    assert len(outputs) == MAX_REPORTED_OUTPUTS
    assert sum(output == 1 for _, _, output in outputs) == 200
