"""The settings that a sweep evaluates: a full grid, or a search within its ranges."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import islice, product

import numpy as np
from numpy.typing import NDArray
lazy from scipy.stats.qmc import Halton

from hopsolve.common.errors import InputError
from hopsolve.core.network_settings import HopfieldTank
lazy from hopsolve.networks.hopfield_tank.penalties import derive_penalties

ParameterValues = float | Iterable[float] | None
Setting = dict[str, float]  # one value per parameter name
Axes = dict[str, list[float]]  # the sorted values of each parameter name

PENALTIES = ("A", "B", "C", "D")
PARAMETERS = (*PENALTIES, "n_prime", "gain")
MAX_TRIALS = 10_000
DEFAULT_D = 500.0
DEFAULT_MULTIPLES = (0.15, 0.3, 0.75, 1.5, 4)  # of D; A and B default to 1.5 D
# Standard deviations of a search's local steps, as fractions of each logarithmic range.
INITIAL_STEP = 0.2
FINAL_STEP = 0.04


def round_value(value: float, lower: float = 0, upper: float = 1) -> float:
    """Round to keep flags short: to three digits, or more if `lower` to `upper` is narrow."""
    digit_count = 3 + math.floor(math.log10(upper / (upper - lower)))
    return float(f"{value:.{digit_count}g}")


def validate_values(name: str, values: float | Iterable[float]) -> list[float]:
    """Return the distinct values of the parameter `name` in ascending order."""
    if isinstance(values, str) or not isinstance(values, Iterable):
        values = [values]
    numbers = list(islice(values, MAX_TRIALS + 1))
    if not 1 <= len(numbers) <= MAX_TRIALS or None in numbers:
        raise InputError(f"needs from 1 to {MAX_TRIALS:,} numbers", name)
    for number in numbers:
        HopfieldTank(**{name: number})  # type: ignore[arg-type]  # validates the value
    return sorted(set(map(float, numbers)))


def build_axes(requested: Mapping[str, ParameterValues], network: HopfieldTank) -> Axes:
    """Return the values to evaluate. `network` supplies a penalty that is not `requested`."""
    axes = {}
    for name in PARAMETERS:
        values = requested[name]
        if values is None and name in PENALTIES:
            values = getattr(network, name)
        if values is not None:
            axes[name] = validate_values(name, values)
    if not list_varied_parameters(axes):
        unit = axes.get("D", [0])[0] or DEFAULT_D
        default_values = [round_value(unit * multiple) for multiple in DEFAULT_MULTIPLES]
        for name in [name for name in PENALTIES if name not in axes][:2]:
            axes[name] = validate_values(name, default_values)
    elif "D" in list_varied_parameters(axes):
        # Only ratios matter, and a derived A or B is proportional to D, which would cancel the
        # variation of D. So they keep their values for the default D.
        defaults = derive_penalties(replace(network, D=DEFAULT_D))
        axes = {name: [float(defaults[name])] for name in "AB"} | axes
    return {name: axes[name] for name in PARAMETERS if name in axes}


def list_varied_parameters(axes: Axes) -> list[str]:
    return [name for name, values in axes.items() if len(values) > 1]


def count_grid_settings(axes: Axes) -> int:
    """Return the size of the grid; raise InputError if it exceeds MAX_TRIALS."""
    count = math.prod(map(len, axes.values()))
    if count > MAX_TRIALS:
        raise InputError(
            f"the grid has {count:,} settings, and the limit is {MAX_TRIALS:,}. "
            "Pass fewer values, or set search"
        )
    return count


def generate_grid_settings(axes: Axes) -> Iterator[Setting]:
    return (dict(zip(axes, values, strict=True)) for values in product(*axes.values()))


def check_search_ranges(axes: Axes) -> None:
    varied_parameters = list_varied_parameters(axes)
    if not varied_parameters:
        raise InputError("needs a parameter with a range of values", "search")
    for name in varied_parameters:
        if axes[name][0] == 0:
            raise InputError("a search is on a log scale, so its range cannot start at 0", name)


def generate_search_settings(
    axes: Axes, count: int, seed: int, get_incumbent: Callable[[], Setting]
) -> Iterator[Setting]:
    """Yield `count` settings: half from a Halton sequence, then half near `get_incumbent()`."""
    names = list_varied_parameters(axes)
    lower = np.array([axes[name][0] for name in names])
    upper = np.array([axes[name][-1] for name in names])
    log_widths = np.log(upper) - np.log(lower)
    rng = np.random.default_rng(seed)

    def create_setting(log_values: NDArray[np.float64]) -> Setting:
        values = np.clip(
            [*map(round_value, np.exp(log_values), lower, upper, strict=True)], lower, upper
        ).tolist()
        return {name: axes[name][0] for name in axes} | dict(zip(names, values, strict=True))

    for fractions in Halton(len(names), rng=rng).random(count - count // 2):
        yield create_setting(np.log(lower) + fractions * log_widths)
    for step in np.geomspace(INITIAL_STEP, FINAL_STEP, count // 2):
        incumbent = get_incumbent()
        centre = np.log([incumbent[name] for name in names])
        yield create_setting(rng.normal(centre, step * log_widths))
