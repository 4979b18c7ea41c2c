"""Terminal output: results on stdout, progress and messages on stderr."""

import math
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import compress, islice

from rich import box
from rich.console import Console
from rich.table import Column, Table
lazy from rich import progress

from hopsolve.constraint_reports import (
    build_itemised_table,
    format_weights_by_family,
    sum_by_family,
)
from hopsolve.core.options import Options
from hopsolve.core.result import Progress, Result
from hopsolve.core.status import compute_reference_gap
from hopsolve.formats.result_table import describe_used_columns
from hopsolve.problems.base import Problem
from hopsolve.reporting import (
    TextTable,
    build_comparison_table,
    build_solution_table,
    describe_final_states,
    describe_problem,
    describe_visits,
    format_number,
    format_settings,
    get_terminology,
)

MAX_ITEMS = 120
MAX_TERMS = 10
REDIRECTED_WIDTH = 200  # columns, when stdout is a file or a pipe


def create_console(*, stderr: bool = False) -> Console:
    """Return a console that interprets no markup, because labels come from users' files."""
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)


def to_printable(text: object) -> str:
    """Replace control characters, and those that stdout cannot encode, with "?"."""
    encoding = sys.stdout.encoding
    sanitised = "".join(character if character.isprintable() else "?" for character in str(text))
    return sanitised.encode(encoding, "replace").decode(encoding)


def create_progress_bar(*columns: str | progress.ProgressColumn) -> progress.Progress:
    """Return a transient progress bar on stderr, disabled unless that is a terminal."""
    stderr = create_console(stderr=True)
    return progress.Progress(
        *columns, console=stderr, transient=True, disable=not stderr.is_terminal
    )


@contextmanager
def show_live_progress(options: Options) -> Iterator[Progress | None]:
    """Yield a callback that shows the incumbent, or None if stderr is not a terminal."""
    if not sys.stderr.isatty():
        yield None
        return
    columns = progress.SpinnerColumn(), progress.TimeElapsedColumn(), "{task.description}"
    suffix = f"; then {', '.join(options.baselines)}" if options.baselines else ""
    with create_progress_bar(*columns) as bar:
        task = bar.add_task(f"annealing{suffix}", total=None)

        def show_incumbent(result: Result) -> None:
            incumbent = f"best {format_number(result.objective)} at {result.seconds:.2f} s"
            bar.update(task, description=f"{incumbent}{suffix} (Ctrl-C keeps it)")

        yield show_incumbent


def format_items(items: Iterable[object], count: int, max_items: int = MAX_ITEMS) -> str:
    """Join the first `max_items` of `count` items."""
    texts = [*map(to_printable, islice(items, max_items))]
    separator = ", " if any(" " in text for text in texts) else " "
    suffix = f" ... (--output saves all {count:,})" if count > max_items else ""
    return separator.join(texts) + suffix


def format_terms(terms: Mapping[str, float]) -> str:
    """Format `terms` as name=value; past MAX_TERMS, only the largest totals by family."""
    terms = sum_by_family(terms)
    names = list(terms)
    if len(names) > MAX_TERMS:
        names.sort(key=lambda name: -abs(terms[name]))
    return format_items((f"{name}={terms[name]:.7g}" for name in names), len(terms), MAX_TERMS)


def format_quality(result: Result) -> str:
    """State the maximum gap to the optimum, which follows only from a positive bound."""
    sign = result.problem.sign
    gap = compute_reference_gap(result.objective, result.bound, sign)
    if result.status != "feasible" or gap is None or (result.bound or 0) <= 0:
        return ""
    percent = math.ceil(1e4 * gap) / 100
    return f"at most {percent:.2f}% {'above' if sign > 0 else 'below'} the optimum"


def generate_details(problem: Problem, result: Result) -> Iterator[tuple[str, str]]:
    """Yield the title and the text of each line below the table. An empty text is omitted."""
    yield "columns", to_printable(describe_used_columns(problem))
    yield "network", format_settings(result.network)
    device = "" if result.device == "cpu" else f", device {result.device}"
    run = f"seed {result.seed}, threads {result.threads}{device}, stopped by: {result.stopped_by}"
    yield "restarts", f"{result.restarts}; {run}"
    yield "states", describe_final_states(result)
    weights = format_weights_by_family(result)
    yield "weights", format_items(map("=".join, weights.items()), len(weights), MAX_TERMS)
    yield "energy", format_terms(result.energy)
    violations = {name: amount for name, amount in result.violations.items() if amount}
    yield "violated", format_terms(violations)
    yield "conflict", format_items(result.conflict, len(result.conflict))
    if result.found_by == "polish" and result.network_objective is not None:
        yield "polish", f"from the network's {format_number(result.network_objective)}"
    yield "quality", format_quality(result)
    objectives = (format_number(sample.objective) for sample in result.samples)
    yield "samples", format_items(objectives, len(result.samples))
    if isinstance(result.labels, list):
        walk = result.walk or ()
        yield "tour", format_items(result.labels, len(result.labels))
        yield "visited", describe_visits(result)
        skipped = result.skipped or ()
        yield "skipped", format_items(skipped, len(skipped))
        yield "walk", format_items(walk, len(walk))
        reversed_strokes = list(compress(result.labels, result.reversed or ()))
        yield "reversed", format_items(reversed_strokes, len(reversed_strokes))
    elif table := build_solution_table(result, MAX_ITEMS):
        title = "nearest" if result.solution is None else "solution"
        yield title, format_items(map("=".join, table.rows), result.problem.size)


def print_result(problem: Problem, result: Result, constraint_names: Collection[str] = ()) -> None:
    """Print the summary, and then a table of any `constraint_names`."""
    stdout = create_console()
    stdout.print(to_printable(describe_problem(problem) + get_terminology(problem).sense_suffix))
    print_text_table(build_comparison_table(result))
    for title, text in generate_details(problem, result):
        if text:
            stdout.print(f"{title + ':':<9} {text}")
    if constraint_names:
        print_text_table(build_itemised_table(result, constraint_names))


def print_text_table(text_table: TextTable) -> None:
    columns = (
        Column(to_printable(title), justify="right", overflow="fold")
        if index in text_table.numeric_columns
        else Column(to_printable(title))
        for index, title in enumerate(text_table.header)
    )
    table = Table(
        *columns,
        box=box.SIMPLE_HEAD,
        pad_edge=False,
        caption=text_table.caption,
        caption_justify="left",
    )
    for section in (text_table.rows, text_table.totals):
        for row in section:
            table.add_row(*map(to_printable, row))
        table.add_section()
    print_table(table)


def print_table(table: Table) -> None:
    stdout = create_console()
    if not stdout.is_terminal:
        stdout.width = REDIRECTED_WIDTH
    stdout.print(table, soft_wrap=False)


def print_message(message: str) -> None:
    if message:
        create_console(stderr=True).print(to_printable(message))
