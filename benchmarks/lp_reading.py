"""Measure the CPU time and peak memory of reading large LP files of several shapes.

Usage: python benchmarks/lp_reading.py [MEGABYTES [SHAPE ...]]
"""

import random
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from itertools import count
from pathlib import Path
from typing import NamedTuple

import hopsolve as hs

VARIABLES_PER_MEGABYTE = 5000


class Shape(NamedTuple):
    """How a file is written. `format_term` receives a function that draws a variable's name."""

    terms_per_row: int
    format_term: Callable[[Callable[[], str]], str]
    is_objective: bool = False


def format_integer_term(draw_name: Callable[[], str]) -> str:
    return f" + {random.randrange(1, 100)} {draw_name()}"


SHAPES = {
    "short_rows": Shape(3, format_integer_term),
    "long_rows": Shape(100_000, format_integer_term),
    "floats": Shape(50, lambda draw_name: f" {random.uniform(-9, 9):+.12g} {draw_name()}"),
    "quadratic": Shape(8, lambda draw: f"{format_integer_term(draw)} * {draw()}", True),
    "no_spaces": Shape(10, lambda draw_name: f"+{random.randrange(1, 100)}{draw_name()}"),
}


def write_model(path: Path, shape: Shape, megabytes: float) -> None:
    random.seed(0)
    variable_count = int(megabytes * VARIABLES_PER_MEGABYTE)
    declarations = "".join(f" x{index}\n" for index in range(variable_count))
    remaining_bytes = megabytes * 1e6 - len(declarations)

    def draw_name() -> str:
        return f"x{int(random.random() * variable_count)}"

    with path.open("w") as file:
        file.write("Minimize\n obj: [\n" if shape.is_objective else "Minimize\n x0\nSubject To\n")
        for index in count():
            terms = "".join(shape.format_term(draw_name) for _ in range(shape.terms_per_row))
            row = f"{terms}\n" if shape.is_objective else f" c{index}:{terms} <= 100\n"
            remaining_bytes -= file.write(row)
            if remaining_bytes <= 0:
                break
        if shape.is_objective:
            file.write(" ] / 2\nSubject To\n")
        file.write(f"Binaries\n{declarations}End\n")


def measure_read(path: Path) -> str:
    start = time.process_time()
    problem = hs.read(path)
    seconds = time.process_time() - start
    peak_gibibytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    return (
        f"{path.stat().st_size / 1e6:.0f} MB, {problem.size:,} variables, "
        f"{len(problem.rows.names):,} rows: {seconds:.1f} CPU s, {peak_gibibytes:.2f} GiB"
    )


def main() -> None:
    megabytes = float(sys.argv[1]) if len(sys.argv) > 1 else 100
    for name in sys.argv[2:] or SHAPES:
        with tempfile.TemporaryDirectory() as directory, ProcessPoolExecutor(1) as executor:
            path = Path(directory, f"{name}.lp")
            write_model(path, SHAPES[name], megabytes)
            print(f"{name}: {executor.submit(measure_read, path).result()}", flush=True)


if __name__ == "__main__":
    main()
