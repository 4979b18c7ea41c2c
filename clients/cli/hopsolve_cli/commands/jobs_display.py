"""Terminal output of the jobs commands."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich import box
from rich.table import Column, Table

from hopsolve.formats.result_json import format_json
from hopsolve.reporting import format_number
from hopsolve_cli.output import create_console, print_message, print_table, to_printable
from hopsolve_client import Job, JobEvent


def print_jobs(jobs: list[Job], as_json: bool) -> None:
    if as_json:
        print(format_json([job.to_dict() for job in jobs]))
        return
    numeric_columns = (
        Column(title, justify="right", overflow="fold") for title in ("size", "best")
    )
    id_column = Column("id", no_wrap=True)
    table = Table(
        id_column,
        "state",
        "name",
        "kind",
        *numeric_columns,
        "submitted",
        box=box.SIMPLE_HEAD,
        pad_edge=False,
    )
    for job in jobs:
        submitted = f"{job.created.astimezone():%Y-%m-%d %H:%M}"
        cells = job.id, job.state, job.name, job.kind, f"{job.size:,}", format_number(job.objective)
        table.add_row(*map(to_printable, cells), submitted)
    print_table(table)


def print_job(job: Job, as_json: bool) -> None:
    if as_json:
        print(format_json(job.to_dict()))
    else:
        print_jobs([job], as_json)
        print_message(job.error)


@contextmanager
def show_job_status() -> Iterator[Callable[[JobEvent], None]]:
    """Yield a callback that updates a status line, if standard error is a terminal."""
    with create_console(stderr=True).status("waiting") as line:

        def show_event(event: JobEvent) -> None:
            best = "" if event.objective is None else f", best {format_number(event.objective)}"
            line.update(f"{event.state}{best} (Ctrl-C leaves it running)")

        yield show_event
