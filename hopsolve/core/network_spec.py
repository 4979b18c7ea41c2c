"""What a network declares to the registry."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from hopsolve.core.context import SolveContext
from hopsolve.core.frames import Recording
from hopsolve.core.network_settings import Network
from hopsolve.core.options import Options
from hopsolve.core.search import Search


class ProblemShape(NamedTuple):
    """The dimensions of a problem, which a server knows before it decodes one."""

    kind: str
    size: int  # cities, variables or locations
    entries: int = 0  # of a distance matrix, or the terms and constraint coefficients of a model


@dataclass(frozen=True, kw_only=True)
class NetworkSpec:
    """One network. Its module must be importable without numba; its callables may load numba.

    Attributes:
        settings_class: Its settings, which also give its name and the problem kinds it supports.
        devices: The values of the option `device` that it supports.
        prepare_device: Called with one of these. Loads its kernels if they are not the CPU's, or
            raises InputError if this machine lacks it.
        select_network: Called with the problem, the settings and the options. Returns the
            settings to run, which may be those of another network.
        create_search: Called with the problem, the settings and the context.
        warmup_settings: Settings for tiny solves that together reach every kernel.
        select_warmup_index: Returns which of these reaches the kernels of the given settings.
        estimate_memory: Returns a solve's peak bytes, for a shape, options and thread count.
        check_problem: Called with the problem and the settings. Raises InputError on a mismatch.
        record_frames: Runs one restart and records it; called as `create_search` is.
        max_recorded_size: The largest problem that `record_frames` accepts.
    """

    settings_class: type[Network]
    devices: tuple[str, ...] = ("cpu",)
    prepare_device: Callable[[str], None] = lambda device: None
    select_network: Callable[[Any, Any, Options], Network] = lambda problem, settings, _: settings
    create_search: Callable[[Any, Any, SolveContext], Search]
    warmup_settings: tuple[Network, ...]
    select_warmup_index: Callable[[Any], int] = lambda settings: 0
    estimate_memory: Callable[[ProblemShape, Options, int], int]
    check_problem: Callable[[Any, Any], object] = lambda problem, settings: None
    record_frames: Callable[[Any, Any, SolveContext], Recording] | None = None
    max_recorded_size: int | None = None

    def create_warmup_case(self, settings: Network) -> Network:
        """Return the settings of a tiny solve that calls the same kernels as `settings` does."""
        return self.warmup_settings[self.select_warmup_index(settings)]
