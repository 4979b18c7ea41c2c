"""CPU seconds to read and to write N cities in each format: the best of REPEATS.

Usage: python benchmarks/files.py N REPEATS [FILE...], such as in.csv or out.gpx; by default all.
"""

import csv
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import Any

import inputs
import numpy as np

from hopsolve.core.result import Result
from hopsolve.formats.readers import read
from hopsolve.formats.spreadsheet import workbook_writer
from hopsolve.formats.writers import write

FILES = "in.tsp in.csv in.semicolons.csv in.xlsx out.tour out.csv out.xlsx out.geojson out.gpx"


def write_input(path: Path, size: int) -> Path:
    if path.suffix == ".tsp":
        return inputs.write_points(path.parent, size)
    text = inputs.write_stops(path.parent, size).read_text()
    if path.suffix == ".xlsx":
        header, *rows = csv.reader(text.splitlines())
        stops = [(name, float(latitude), float(longitude)) for name, latitude, longitude in rows]
        path.write_bytes(workbook_writer.format_rows([header, *stops]))
    else:
        localised = text.replace(",", ";").replace(".", ",")
        path.write_text(localised if "semicolons" in path.name else text)
    return path


def create_task(path: Path, size: int) -> Callable[[], object]:
    if path.name.startswith("in."):
        return partial(read, write_input(path, size))
    problem = read(inputs.write_stops(path.parent, size))
    tour = np.random.default_rng(2).permutation(size).tolist()
    values: dict[str, Any] = dict.fromkeys(field.name for field in fields(Result))
    values |= {"solution": tour, "objective": problem.objective(tour)}
    return partial(write, path, problem, Result(**values))


if __name__ == "__main__":
    size, repeats = map(int, sys.argv[1:3])
    with tempfile.TemporaryDirectory() as directory:
        for name in sys.argv[3:] or FILES.split():
            run = create_task(Path(directory, name), size)
            seconds = min(
                timeit.repeat(run, "gc.enable()", time.process_time, number=1, repeat=repeats)
            )
            print(f"{name:18} {size:,} cities: {seconds:.2f} s", flush=True)
