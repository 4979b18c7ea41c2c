"""The options of a solve. Every interface validates and resolves them here."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields
from functools import partial
from typing import Any, TypedDict

from numpy.typing import ArrayLike

from hopsolve.common.arrays import to_numeric_array
from hopsolve.common.errors import InputError, quote_value
from hopsolve.common.system import MAX_THREADS
from hopsolve.common.validation import check_choice, check_count, check_number
from hopsolve.core.baseline_catalog import TITLES, list_default_baselines
from hopsolve.core.network_settings import (
    BINARY_KINDS,
    NETWORKS,
    Network,
    get_networks_for_kind,
    is_sampling,
)
from hopsolve.problems.base import Problem
from hopsolve.problems.labels import Label
from hopsolve.problems.term_sources import is_pandas

MAX_SECONDS = 366 * 24 * 3600
MAX_SAMPLES = 1_000_000
MAX_SAMPLED_VALUES = 100_000_000
DEVICES = ("cpu", "cuda")
EFFORTS = ("fast", "default")
CUDA_KINDS = ("qubo", "ising", "max_cut")


def validate_network(network: Network | str | None) -> Network | None:
    """Return the settings themselves, or the default settings of the network of that name."""
    if network is None or isinstance(network, Network):
        return network
    check_choice("network", network, NETWORKS)
    return NETWORKS[network]()


def validate_warm_start(solution: Any) -> list[int] | dict[Label, int]:
    if is_pandas(solution) and list(solution.index) != list(range(len(solution))):
        solution = dict(solution.items())
    if isinstance(solution, Mapping):
        return dict(solution)  # only the problem can validate values by label
    values = to_numeric_array(solution, "warm_start")
    if values.ndim != 1 or not ((abs(values) < 2**31) & (values.round() == values)).all():
        raise InputError("must be a list of integers, like Result.solution", "warm_start")
    return [*values.astype(int).tolist()]


def validate_baselines(baselines: Iterable[str]) -> tuple[str, ...]:
    names = [baselines] if isinstance(baselines, str) else list(baselines)
    for name in names:
        check_choice("baselines", name, TITLES)
    return tuple(dict.fromkeys(names))


def check_boolean(parameter: str, value: object) -> None:
    if value not in (True, False):
        raise InputError(f"must be True or False, not {quote_value(value)}", parameter)


def declare_option(
    default: object = None,
    *,
    check: Callable[[str, Any], None] = lambda parameter, value: None,
    convert: Callable[[Any], object] = lambda value: value,
) -> Any:
    """Return a field of Options. A value other than None is checked and then converted."""
    return field(default=default, metadata={"check": check, "convert": convert})


@dataclass(frozen=True, kw_only=True)
class Options:
    """The options as requested. The codec and the command line iterate over these fields."""

    network: Network | None = declare_option(convert=validate_network)
    time_limit: float | None = declare_option(
        check=partial(check_number, above=0, maximum=MAX_SECONDS)
    )
    restarts: int | None = declare_option(check=partial(check_count, maximum=2**31 - 1))
    target: float | None = declare_option(check=partial(check_number, maximum=1e300))
    effort: str | None = declare_option(check=partial(check_choice, choices=EFFORTS))
    seed: int | None = declare_option(check=partial(check_count, minimum=0, maximum=2**64 - 1))
    threads: int | None = declare_option(check=partial(check_count, maximum=MAX_THREADS))
    device: str | None = declare_option(check=partial(check_choice, choices=DEVICES))
    polish: bool | None = declare_option(check=check_boolean, convert=bool)
    warm_start: list[int] | dict[Label, int] | None = declare_option(convert=validate_warm_start)
    samples: int | None = declare_option(check=partial(check_count, maximum=MAX_SAMPLES))
    prove: bool = declare_option(False, check=check_boolean, convert=bool)
    compare: bool = declare_option(False, check=check_boolean, convert=bool)
    baselines: tuple[str, ...] = declare_option((), convert=validate_baselines)


class OptionValues(TypedDict, total=False):
    """The types that the keywords of `hopsolve.solve` accept, for type checkers."""

    network: Network | str | None
    time_limit: float | None
    restarts: int | None
    target: float | None
    effort: str | None
    seed: int | None
    threads: int | None
    device: str | None
    polish: bool | None
    warm_start: ArrayLike | Mapping[Any, Any] | None
    samples: int | None
    prove: bool
    compare: bool
    baselines: Iterable[str]


@dataclass(frozen=True, kw_only=True)
class ResolvedOptions(Options):
    """The options for one problem: defaults are filled in, and `compare` is in `baselines`."""

    network: Network
    device: str
    polish: bool


OPTION_FIELDS = {option.name: option for option in fields(Options)}


def validate_options(values: OptionValues) -> Options:
    """Check the values that can be checked without a problem.

    Raises:
        TypeError: A key is not an option.
        InputError: A value has the wrong type or is out of range.
    """
    converted: dict[str, Any] = {}
    for name, value in values.items():
        if name not in OPTION_FIELDS:
            raise TypeError(f"{name!r} is not one of {', '.join(OPTION_FIELDS)}")
        if value is not None:
            OPTION_FIELDS[name].metadata["check"](name, value)
            converted[name] = OPTION_FIELDS[name].metadata["convert"](value)
    return Options(**converted)


def resolve_options(options: Options, problem: Problem) -> ResolvedOptions:
    """Fill in the defaults for `problem`. Raises InputError for an option that it cannot take."""
    supported = get_networks_for_kind(problem.kind)
    class_name = type(problem).__name__
    network = options.network or next(iter(supported.values()))()
    if network.name not in supported:
        raise InputError(
            f"{network.name} does not solve a {class_name}; use {' or '.join(supported)}", "network"
        )
    if options.device == "cuda" and problem.kind not in CUDA_KINDS:
        raise InputError(f"cuda solves a QUBO, Ising or MaxCut, not a {class_name}", "device")
    if options.samples and problem.kind not in BINARY_KINDS:
        raise InputError(
            "requires a QUBO, Ising, MaxCut or QuadraticModel, "
            f"got samples={options.samples} for a {class_name}",
            "samples",
        )
    if (options.samples or 0) * problem.size > MAX_SAMPLED_VALUES:
        raise InputError(f"samples × variables must be at most {MAX_SAMPLED_VALUES:,}", "samples")
    default_polish = network.polished_by_default and not is_sampling(network)
    default_baselines = list_default_baselines(problem.kind) if options.compare else []
    resolved: dict[str, Any] = {
        "network": network,
        "device": options.device or "cpu",
        "polish": default_polish if options.polish is None else options.polish,
        "compare": False,
        "baselines": tuple(dict.fromkeys((*default_baselines, *options.baselines))),
    }
    return ResolvedOptions(**vars(options) | resolved)
