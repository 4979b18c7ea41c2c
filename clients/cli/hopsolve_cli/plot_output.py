"""`--plot` and `--report`: validated before the solve, and written after the result is printed."""

import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from hopsolve.common.errors import HopsolveError, InputError
from hopsolve.common.validation import check_choice
from hopsolve.core.options import OptionValues, resolve_options, validate_options
from hopsolve.core.result import Result
from hopsolve.plotting.output_formats import (
    HOPFIELD_TANK_VIEWS,
    IMAGE_SUFFIXES,
    PAGE_SUFFIXES,
    PLOT_SUFFIXES,
    VIEWS,
    check_suffix,
    check_view_network,
    is_animation_path,
)
from hopsolve.problems.base import Problem
from hopsolve_cli.output_paths import check_output_path
lazy from hopsolve.engine.recording import get_recording_skip_reason

PendingWrite = tuple[Path | None, Callable[[Path], object]]  # a path of None is skipped


def check_plot_paths(
    paths: Iterable[Path], suffixes: Collection[str], sources: Sequence[Path], flag: str = "plot"
) -> None:
    for path in paths:
        check_suffix(path, suffixes, flag)
        check_output_path(path, suffixes, sources, flag)


def check_report_path(path: Path | None, sources: Sequence[Path]) -> None:
    if path:
        check_plot_paths([path], PAGE_SUFFIXES, sources, "report")


@contextmanager
def write_on_exit(writes: Iterable[PendingWrite]) -> Iterator[None]:
    """Perform `writes` after the block has printed, even if it fails on a closed pipe."""
    try:
        yield
        sys.stdout.flush()
    finally:
        write_files(writes)


def write_files(writes: Iterable[PendingWrite]) -> None:
    """Attempt every write, then raise one error that lists those that failed."""
    errors = []
    for path, write in writes:
        try:
            if path:
                write(path)
        except HopsolveError as error:
            errors.append(f"{path} was not saved: {str(error).removeprefix(f'{path}: ')}")
    if errors:
        raise HopsolveError("; ".join(errors))


@dataclass(frozen=True)
class PlotRequest:
    """The values of `--plot`, `--view` and `--report` for one result, and the input files."""

    plots: Sequence[Path]
    view: str | None
    report: Path | None
    sources: Sequence[Path]

    def __post_init__(self) -> None:
        check_plot_paths(self.plots, PLOT_SUFFIXES, self.sources)
        check_report_path(self.report, self.sources)
        if self.view is not None:
            check_choice("view", self.view, VIEWS)
            if all(map(is_animation_path, self.plots)):
                suffixes = " or ".join(IMAGE_SUFFIXES)
                raise InputError(f"needs a --plot that ends in {suffixes}", "view")

    def check_recordable(self, problem: Problem, options: OptionValues) -> None:
        """Raise InputError if a plot needs data that the network cannot provide."""
        needs_recording = self.view == "settling" or any(map(is_animation_path, self.plots))
        if needs_recording or self.view in HOPFIELD_TANK_VIEWS:
            network = resolve_options(validate_options(options), problem).network
            assert network is not None
            check_view_network(self.view, network)
            if needs_recording and (reason := get_recording_skip_reason(problem, network)):
                raise InputError(reason, "plot")

    def write_on_exit(self, result: Result) -> AbstractContextManager[None]:
        """Return a context manager that writes the plots and the report of `result` on exit."""
        plot = partial(result.plot, view=self.view or "overview")
        return write_on_exit([*((path, plot) for path in self.plots), (self.report, result.report)])
