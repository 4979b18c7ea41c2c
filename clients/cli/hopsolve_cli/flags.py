"""The flags that several commands share, and how errors name them."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Annotated, Any

import typer

from hopsolve.common.errors import HopsolveError, InputError
from hopsolve.formats.registry import RESULT_SUFFIXES

FAILURE = 1
BAD_INPUT = 2
INTERRUPTED = 130
# The library's parameters whose flag is not their own name with hyphens.
FLAG_BY_PARAMETER = {
    "baselines": "--baseline",
    "fixed_edges": "--fix",
    "forbidden_edges": "--forbid",
    "prizes": "--prize-column",
    "weights": "--weight",
    "clamped": "--clamp",
    "fixed": "--clamp",
    **{name: f"-{name.upper()}" for name in "ABCDabcd"},
}
# The fields of a problem message that come from a flag; all others come from the file.
PROBLEM_FLAG_FIELDS = {"start", "end", "open", "fixed_edges", "forbidden_edges", "clamped", "fixed"}

problem_file = ContextVar[object]("problem_file", default="the problem")


def format_choices(choices: Iterable[str]) -> str:
    *others, last = choices
    return f"{', '.join(others)} or {last}"


def create_option(metavar: str, text: str, *flags: str) -> Any:
    return typer.Option(*flags, metavar=metavar, help=text, show_default=False)


def create_switch(flag: str, text: str) -> Any:
    return typer.Option(flag, help=text)


TimeLimit = Annotated[float | None, create_option("S", "Use this many seconds.")]
Restarts = Annotated[int | None, create_option("N", "Stop after this many restarts.")]
Threads = Annotated[int | None, create_option("N", "Threads; by default one per core.")]
Device = Annotated[
    str | None, create_option("NAME", "cpu, or cuda for a QUBO or Max-Cut on an NVIDIA GPU.")
]
NetworkName = Annotated[
    str | None,
    create_option(
        "NAME", "edge, hopfield-tank, permutation, spin, potts, auto or boltzmann.", "--network"
    ),
]
A = Annotated[float | None, create_option("X", "Penalty: a city at two positions.", "-A")]
B = Annotated[float | None, create_option("X", "Penalty: two cities at one position.", "-B")]
C = Annotated[float | None, create_option("X", "Penalty: active neurons are not n'.", "-C")]
D = Annotated[float | None, create_option("X", "Weight of the objective.", "-D")]
Polish = Annotated[bool | None, typer.Option(help="Local search; on, except for Hopfield-Tank.")]
Prove = Annotated[bool, create_switch("--prove", "Continue until the solution is proven optimal.")]
Compare = Annotated[bool, create_switch("--compare", "Run the OR-Tools baselines.")]
Baselines = Annotated[
    list[str] | None,
    create_option(
        "NAME",
        "Run routing, cpsat, lkh, lkh-tuned, lkh-popmusic, fast-tsp, christofides, dwave-sa, "
        "dwave-sa-tuned, dwave-tabu, scip or scipy-faq.",
        "--baseline",
    ),
]
Json = Annotated[bool, create_switch("--json", "Print the result as JSON.")]
Server = Annotated[str | None, create_option("HOST:PORT", "Solve on a hopsolve-server.")]
Output = Annotated[
    Path | None, create_option("FILE", f"Save as {format_choices(RESULT_SUFFIXES)}.")
]
Plots = Annotated[
    list[Path] | None,
    create_option(
        "FILE", "Draw a .png, .svg or .pdf, or an animation of the neurons as a .gif.", "--plot"
    ),
]
View = Annotated[
    str | None,
    create_option(
        "NAME",
        "For --plot: overview, solution, convergence, energy, settling, restarts or neurons.",
    ),
]
Constraints = Annotated[
    list[str] | None,
    create_option(
        "PATTERN", "Print each constraint that matches, such as cover_*.", "--constraints"
    ),
]
Report = Annotated[Path | None, create_option("FILE.html", "Save one self-contained page.")]


def format_parameter(parameter: str) -> str:
    """Return what the user typed for a library keyword or for a server's proto path."""
    root, *fields = re.sub(r"\[.*?]", "", parameter).removeprefix("options.").split(".")
    name = root
    if root in ("problem", "naming"):
        flag_fields = [field for field in fields if field in PROBLEM_FLAG_FIELDS]
        if not flag_fields:
            return str(problem_file.get())
        name = flag_fields[0]
    elif root == "network" and len(fields) > 1:  # network.KIND.SETTING
        name = fields[1]
    elif parameter.startswith("-"):
        return parameter
    return FLAG_BY_PARAMETER.get(name, f"--{name.replace('_', '-')}")


@contextmanager
def report_errors(file: object = None) -> Iterator[None]:
    """Turn a HopsolveError into one line and an exit status.

    An error about the problem names `file`, also in nested uses.
    """
    with problem_file.set(file or problem_file.get()):
        try:
            yield
        except HopsolveError as error:
            message = str(error)
            if isinstance(error, InputError) and error.parameter:
                message = error.format_message(format_parameter(error.parameter))
            typer.echo(f"error: {message}", err=True)
            raise typer.Exit(BAD_INPUT if isinstance(error, InputError) else FAILURE) from None
