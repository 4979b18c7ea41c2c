from dataclasses import replace
from itertools import count

import numpy as np
import pytest

import hopsolve as hs
from support import TEN_CITIES, TEN_CITIES_OPTIMUM, strip_timings

PROBLEM = hs.TSP.from_points(TEN_CITIES)


@pytest.fixture
def create_fake_solve():
    """Return a factory of solves whose valid restarts (of 10) and objective are scripted."""
    template = hs.solve(PROBLEM, network="hopfield-tank", restarts=1, seed=1)

    def create_solve(get_outcome):
        def solve(problem, network, **options):
            valid, objective = get_outcome(network)
            settings = {k: v for k, v in vars(network).items() if v is not None}
            network = replace(template.network, **settings)
            return replace(
                template, network=network, restarts=10, valid_restarts=valid, objective=objective
            )

        return solve

    return create_solve


def test_each_trial_equals_a_solve_with_its_settings():
    sweep = hs.sweep(PROBLEM, A=[500, 1], B=np.array([1, 500]), restarts=4, seed=1)
    assert [(trial.network.A, trial.network.B) for trial in sweep.trials] == [
        (1, 1), (1, 500), (500, 1), (500, 500)
    ]  # fmt: skip
    repeated = hs.solve(PROBLEM, network=sweep.best.network, restarts=4, seed=1)
    assert strip_timings(repeated) == strip_timings(sweep.best)
    assert sweep.best.objective == pytest.approx(TEN_CITIES_OPTIMUM)
    assert sweep.flags == "-A 500 -B 500 -C 20 -D 500"
    assert sweep.trials[0].valid_share == 0


@pytest.mark.parametrize(("schedule", "default"), [("annealed", 750), ("classic", 500)])
def test_varying_only_d_changes_the_penalty_ratios(schedule, default):
    network = hs.HopfieldTank(schedule=schedule)
    sweep = hs.sweep(PROBLEM, D=[5, 500, 50_000], network=network, restarts=4, seed=1)
    assert [trial.network.D for trial in sweep.trials] == [5, 500, 50_000]
    assert {(trial.network.A, trial.network.B) for trial in sweep.trials} == {(default, default)}
    assert len({trial.network.C for trial in sweep.trials}) == 1
    assert len({trial.objective for trial in sweep.trials}) > 1


def test_best_trial_is_the_shortest_above_min_valid(create_fake_solve):
    solve = create_fake_solve(lambda network: {1: (2, 10), 2: (9, 11), 3: (10, 12)}[network.A])
    chosen = [hs.sweep(PROBLEM, A=[1, 2, 3], solve=solve, min_valid=m).best for m in (0, None, 1)]
    assert [trial.network.A for trial in chosen] == [1, 2, 3]


def test_tie_selects_the_most_central_setting(create_fake_solve):
    sweep = hs.sweep(PROBLEM, D=100, solve=create_fake_solve(lambda _: (10, 1)))
    assert sweep.axes == {"A": [15, 30, 75, 150, 400], "B": [15, 30, 75, 150, 400], "D": [100]}
    assert (sweep.best.network.A, sweep.best.network.B) == (75, 75)


def test_search_converges_within_its_ranges(create_fake_solve):
    solve = create_fake_solve(lambda n: (10, 1 + np.hypot(np.log(n.A / 300), np.log(n.C / 7))))
    sweep = hs.sweep(PROBLEM, A=(1, 1e4), C=(1, 100), search=60, seed=1, solve=solve)
    assert len(sweep.trials) == 60
    assert all(
        1 <= trial.network.A <= 1e4 and 1 <= trial.network.C <= 100 for trial in sweep.trials
    )
    assert sweep.best.objective < 1.2 < min(trial.objective for trial in sweep.trials[:30])
    assert len(sweep.plot().axes[0].lines[0].get_xdata()) == 60


def test_heat_maps_hold_the_best_over_further_penalties(create_fake_solve):
    solve = create_fake_solve(lambda n: (int(n.A + n.C), 100 * n.B))
    sweep = hs.sweep(PROBLEM, A=[1, 2, 3], B=[1, 2], C=[1, 5], solve=solve)
    valid_percentages, gaps = (
        axes.collections[0].get_array().tolist() for axes in sweep.plot().axes[:2]
    )
    assert valid_percentages == [[60, 70, 80]] * 2
    assert gaps == [[0] * 3, [100] * 3]
    assert sweep.message == "No setting was valid in 90% of its restarts."
    assert sweep.flags in sweep._repr_html_()


def test_interruption_keeps_completed_trials(create_fake_solve):
    def get_outcome(network):
        if network.A == 3:
            raise KeyboardInterrupt
        return 10, 1

    sweep = hs.sweep(PROBLEM, A=[1, 2, 3, 4], solve=create_fake_solve(get_outcome))
    assert sweep.interrupted
    assert len(sweep.trials) == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"A": []}, "A: needs from 1"),
        ({"A": count()}, "A: needs from 1"),
        ({"B": "12"}, "B: must be a finite number"),
        ({"C": [1, -1]}, "C: must be at least 0"),
        ({"A": range(200), "B": range(200)}, "the grid has 40,000 settings"),
        ({"A": [0, 1], "search": 5}, "cannot start at 0"),
        ({"restarts": 0}, "restarts: must be from 1"),
        ({"network": hs.EdgeNetwork()}, "must be a HopfieldTank"),
        ({"problem": hs.QUBO([[1]])}, "takes a tour or a QAP"),
    ],
)
def test_invalid_arguments_are_rejected_before_any_solve(arguments, message):
    with pytest.raises(hs.InputError, match=message):
        hs.sweep(**{"problem": PROBLEM, "solve": None} | arguments)


@pytest.mark.parametrize("search", [None, 4])
def test_n_prime_and_gain_are_varied_and_reproduce_the_best_trial(search):
    problem = hs.TSP.from_points([(x, x * x % 11) for x in range(10)])
    sweep = hs.sweep(problem, n_prime=[36, 42], gain=[0.5, 1], search=search, restarts=2, seed=1)
    settings = {(trial["n_prime"], trial["gain"]) for trial in sweep.to_dict()["trials"]}
    assert len(settings) == 4
    assert all(36 <= n_prime <= 42 and 0.5 <= gain <= 1 for n_prime, gain in settings)
    best = sweep.best.network
    assert sweep.flags.endswith(f"--n-prime {best.n_prime:g} --gain {best.gain:g}")
    assert hs.solve(problem, network=best, restarts=2, seed=1).solution == sweep.best.solution
