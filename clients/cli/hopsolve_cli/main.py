"""The entry point, which registers the commands. Slow imports in their modules are lazy."""

from typing import Annotated

import typer

from hopsolve import __version__
from hopsolve_cli.commands import bench, jobs, recall, solve, sweep

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def show_version(is_requested: bool) -> None:
    if is_requested:
        print(f"hopsolve {__version__}")
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[
        bool, typer.Option("--version", callback=show_version, help="Print the version.")
    ] = False,
) -> None:
    """Solve tours and other quadratic problems with Hopfield networks, beside other solvers."""


app.command()(solve.solve)
jobs.app.command()(solve.submit)
app.command()(bench.bench)
app.command()(sweep.sweep)
app.command()(recall.recall)
app.add_typer(jobs.app, name="jobs")
