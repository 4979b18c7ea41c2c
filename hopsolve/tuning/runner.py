"""`sweep`: one solve per setting of Hopfield-Tank's parameters."""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from hopsolve.common.errors import InputError
from hopsolve.common.validation import check_count, check_number
from hopsolve.core.network_settings import HopfieldTank
from hopsolve.core.options import OptionValues, validate_options
from hopsolve.core.result import Result
from hopsolve.problems.base import Problem, check_problem
from hopsolve.solver import solve as solve_locally
from hopsolve.tuning import space
from hopsolve.tuning.result import Sweep, get_parameters
from hopsolve.tuning.space import ParameterValues

DEFAULT_RESTARTS = 10
DEFAULT_MIN_VALID = 0.9


def sweep(
    problem: Problem,
    *,
    A: ParameterValues = None,
    B: ParameterValues = None,
    C: ParameterValues = None,
    D: ParameterValues = None,
    n_prime: ParameterValues = None,
    gain: ParameterValues = None,
    search: int | None = None,
    network: HopfieldTank | None = None,
    restarts: int | None = None,
    min_valid: float | None = None,
    time_limit: float | None = None,
    seed: int | None = None,
    threads: int | None = None,
    solve: Callable[..., Result] = solve_locally,
    progress: Callable[[int, int], object] | None = None,
) -> Sweep:
    """Solve a tour or a QAP with the unpolished Hopfield-Tank network, once per setting.

    Every combination of the values of A to D, `n_prime` and `gain` is evaluated. If none has
    several values, the first two omitted penalties are varied.
    Ctrl-C returns the completed trials.

    Args:
        problem: A TSP or a QAP.
        A: One or several weights of the penalty on a city at two positions.
        B: One or several weights of the penalty on two cities at one position.
        C: One or several weights of the penalty on the number of active neurons.
        D: One or several weights of the objective. If there are several, an omitted A or B keeps
            its default for D = 500.
        n_prime: One or several targets for the number of active neurons.
        gain: One or several slopes of the neurons' activation function.
        search: Evaluate this many settings within the ranges instead of the grid.
        network: The other Hopfield-Tank settings, which all trials share.
        restarts: Restarts per setting; 10 by default.
        min_valid: The fraction of valid restarts from which settings are ranked by objective;
            0.9 by default.
        time_limit: The maximum seconds per setting.
        seed: The seed of every trial; random by default.
        threads: Threads per solve; one per core by default.
        solve: The solve function. Pass a client's `solve` to run on a server.
        progress: Called before each trial with the completed and the total trial count.

    Returns:
        The trials and the best setting.

    Raises:
        InputError: An argument is invalid, or the grid has more than 10,000 settings.
    """
    check_problem(problem)
    if problem.kind not in HopfieldTank.problem_kinds:
        raise InputError(f"a sweep takes a tour or a QAP, not a {type(problem).__name__}")
    if problem.has_prizes:
        raise InputError("a sweep tunes Hopfield-Tank, which cannot skip stops; remove the prizes")
    network = network or HopfieldTank()
    if not isinstance(network, HopfieldTank):
        raise InputError(
            f"must be a HopfieldTank, which has the penalties A to D; got {type(network).__name__}",
            "network",
        )
    check_count("search", search, maximum=space.MAX_TRIALS)
    check_number("min_valid", min_valid, minimum=0, maximum=1)
    restarts = DEFAULT_RESTARTS if restarts is None else restarts
    seed = int.from_bytes(os.urandom(4)) if seed is None else seed
    options = OptionValues(restarts=restarts, time_limit=time_limit, seed=seed, threads=threads)
    validate_options(options)
    axes = space.build_axes(
        {"A": A, "B": B, "C": C, "D": D, "n_prime": n_prime, "gain": gain}, network
    )

    trials: list[Result] = []
    incumbent: list[Result] = []  # the best trial so far, once there is one
    if search:
        space.check_search_ranges(axes)
        trial_count = search
        settings = space.generate_search_settings(
            axes, search, seed, lambda: get_parameters(incumbent[0])
        )
    else:
        trial_count = space.count_grid_settings(axes)
        settings = space.generate_grid_settings(axes)
    result = Sweep(
        problem=problem,
        trials=trials,
        axes=axes,
        is_search=bool(search),
        network=replace(network, **dict.fromkeys(axes)),  # type: ignore[arg-type]
        restarts=int(restarts),
        seed=int(seed),
        min_valid=DEFAULT_MIN_VALID if min_valid is None else min_valid,
    )
    with suppress(KeyboardInterrupt):
        for setting in settings:
            if progress:
                progress(len(trials), trial_count)
            trial_network = replace(network, **setting)  # type: ignore[arg-type]
            trial = solve(problem, network=trial_network, **options)
            if trial.stopped_by == "cancelled":
                break
            incumbent[:] = [min([*incumbent, trial], key=result.compute_rank)]
            trials.append(trial)
    return replace(result, interrupted=len(trials) < trial_count)
