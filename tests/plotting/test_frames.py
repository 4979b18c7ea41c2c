from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import hopsolve as hs
from hopsolve.plotting.frames import record_restart
from support import TEN_CITIES, make_random_tsp


def solve_one_restart(problem, **options):
    return hs.solve(problem, restarts=1, seed=3, threads=1, polish=False, **options)


def get_final_edges(recording):
    endpoints, outputs = recording.legs[-1]
    return {frozenset(edge) for edge in endpoints[outputs > 0.5].tolist()}


def get_tour_edges(result):
    tour = result.solution
    return set(map(frozenset, zip(tour, tour[1:] + tour[: not result.problem.open], strict=False)))


@pytest.mark.parametrize("open", [False, True])
def test_hopfield_tank_recording_reproduces_the_restart(open):
    result = solve_one_restart(make_random_tsp(20, open=open), network="hopfield-tank")
    recording = record_restart(result)
    assert get_final_edges(recording) == get_tour_edges(result)
    assert {term: values[-1] for term, values in recording.energy.items()} == pytest.approx(
        result.energy
    )
    assert recording.energy["A"][0] > 0


def test_classic_recording_reproduces_the_restart():
    network = hs.HopfieldTank(schedule="classic")
    result = solve_one_restart(hs.TSP.from_points(TEN_CITIES), network=network)
    active = (record_restart(result).grids[-1] > 0.5).sum()
    assert result.network.C / 2 * (active - result.network.n_prime) ** 2 == result.energy["C"]


@pytest.mark.parametrize(
    "problem",
    [
        make_random_tsp(14),
        make_random_tsp(14, open=True),
        hs.TSP.from_matrix(np.random.default_rng(0).integers(1, 1000, (9, 9))),
    ],
    ids=["closed", "open", "directed"],
)
def test_edge_outputs_converge_to_the_tour(problem):
    result = solve_one_restart(problem)
    recording = record_restart(result)
    final_energy = {term: values[-1] for term, values in recording.energy.items()}
    assert result.valid_restarts == 1
    assert get_final_edges(recording) == get_tour_edges(result)
    assert final_energy["length"] == pytest.approx(result.objective, rel=0.03)
    assert abs(final_energy["degree"]) < 0.03 * result.objective


def test_large_tour_is_recorded_on_a_subproblem():
    recording = record_restart(
        replace(solve_one_restart(make_random_tsp(9)), problem=make_random_tsp(20_000))
    )
    assert recording.problem.size == 1000
    assert np.ptp(recording.problem.points, axis=0).max() < 0.6


def test_an_assignment_is_animated(tmp_path):
    rng = np.random.default_rng(0)
    problem = hs.QAP(rng.random((6, 6)), rng.random((6, 6)))
    result = solve_one_restart(problem, network=hs.HopfieldTank(schedule="classic", steps=4))
    animation = result.animate(tmp_path / "a.gif")
    assert Image.open(tmp_path / "a.gif").n_frames == len(animation.frames) == 5
    assert "data:image/gif" in animation._repr_html_()


def test_unrecordable_result_raises_with_the_reason():
    with pytest.raises(hs.InputError, match="not spin"):
        solve_one_restart(hs.QUBO([[1]])).animate()
    with pytest.raises(hs.InputError, match="only one solution"):
        solve_one_restart(make_random_tsp(3)).animate()
    timed_out = hs.solve(make_random_tsp(9), network=hs.HopfieldTank(steps=10**9), time_limit=0.02)
    with pytest.raises(hs.InputError, match="before any restart finished"):
        timed_out.animate()
