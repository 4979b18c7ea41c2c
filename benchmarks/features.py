"""Time each feature through Python, the command line and gRPC, at sizes ten times apart.

The first table separates the solver's seconds from the overhead of each interface. The command
line's overhead includes starting Python, reading the file and writing the result. The second
table has total times; its plots are of tours, and their command and gRPC times exclude the solve.
"""

import argparse
import json
import math
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import chdir
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import inputs
import numpy as np
from PIL import Image
from service_support import start_temporary_server

import hopsolve as hs
from hopsolve.memory import recall
from hopsolve_client import Client


class SolveCase(NamedTuple):
    """`read_options` go to `hs.read`, and `options` to the solve. The command takes both."""

    write: Callable[[Path, int], Path]
    sizes: tuple[int, ...]
    options: dict[str, Any]
    read_options: dict[str, Any] = {}  # noqa: RUF012


LARGE_SIZES = (100, 100_000, 1_000_000)
BATCH_STOP_COUNT = 20
SOLVE_CASES = {
    "points": SolveCase(inputs.write_points, LARGE_SIZES, {"time_limit": 1}),
    "spreadsheet": SolveCase(inputs.write_stops, LARGE_SIZES, {"time_limit": 1}),
    "matrix": SolveCase(
        inputs.write_asymmetric_matrix, (2_500, 400_000, 4_000_000), {"restarts": 1}
    ),
    "road-times": SolveCase(
        inputs.write_stops_with_road_times,
        (2_500, 100_000, 1_000_000),
        {"restarts": 1},
        {"distances": inputs.ROAD_TIMES_FILE},
    ),
    "optional-stops": SolveCase(
        inputs.write_stops_with_prizes,
        (100, 10_000, 100_000),
        {"time_limit": 1},
        {"prize_column": "prize", "max_length": 200},
    ),
    "strokes": SolveCase(inputs.write_strokes, LARGE_SIZES, {"time_limit": 1}),
    "vectors": SolveCase(
        inputs.write_vectors, (100, 10_000, 100_000), {"time_limit": 1}, {"metric": "cosine"}
    ),
    "default": SolveCase(inputs.write_points, (100, 1_000, 10_000), {}),
    "proof": SolveCase(inputs.write_points, (10, 30, 300), {"prove": True}),
    "baselines": SolveCase(inputs.write_points, (50, 500), {"compare": True, "time_limit": 0.5}),
    "hopfield-tank": SolveCase(
        inputs.write_points, (15, 150), {"network": "hopfield-tank", "restarts": 2}
    ),
    "max-cut": SolveCase(inputs.write_sparse_cut, (500, 100_000, 1_000_000), {"time_limit": 1}),
    "qubo": SolveCase(inputs.write_dense_qubo, (500, 100_000, 1_000_000), {"restarts": 32}),
    "model": SolveCase(inputs.write_model, (100, 10_000, 100_000), {"restarts": 32}),
    "qap": SolveCase(inputs.write_assignment, (150, 10_000, 100_000), {"restarts": 2}),
}


def time_call(function: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[float, Any]:
    start_time = time.perf_counter()
    value = function(*arguments, **options)
    return time.perf_counter() - start_time, value


def run_command(*arguments: object, **options: object) -> str:
    flags = [
        f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}")
        for name, value in options.items()
    ]
    return subprocess.check_output(["hopsolve", *map(str, arguments), *flags], text=True)


def compute_overhead(seconds: float, result: dict[str, Any]) -> float:
    return seconds - sum(part["seconds"] for part in (result, *result["baselines"]))


def time_solve(case: SolveCase, size: int, directory: Path, client: Client) -> list[float]:
    options: dict[str, Any] = case.options | {"seed": 1}
    path = case.write(directory, size)
    read_seconds, problem = time_call(hs.read, path, **case.read_options)
    local_seconds, result = time_call(hs.solve, problem, **options)
    remote_seconds, reply = time_call(client.solve, problem, **options)
    process_seconds, stdout = time_call(
        run_command, "solve", path, json=True, **options, **case.read_options
    )
    return [
        read_seconds,
        result.seconds,
        compute_overhead(local_seconds, result.to_dict()),
        compute_overhead(process_seconds, json.loads(stdout)),
        compute_overhead(remote_seconds, reply.to_dict()),
    ]


def time_batch(size: int, directory: Path, client: Client) -> list[float]:
    """Solve `size` small tours. The command also reads a file for each."""
    point_sets = np.random.default_rng(size).random((size, BATCH_STOP_COUNT, 2))
    paths = [
        inputs.write_rows(directory / f"{index}.csv", "x,y", points, "%f,%f").name
        for index, points in enumerate(point_sets)
    ]
    problems = list(map(hs.TSP.from_points, point_sets))
    options: dict[str, Any] = {"effort": "fast", "seed": 1}
    return [
        time_call(hs.solve_batch, problems, **options)[0],
        time_call(run_command, "solve", *paths, json=True, **options)[0],
        time_call(client.solve_batch, problems, **options)[0],
    ]


def time_export(
    write: Callable[[Path, int], Path], size: int, directory: Path, client: Client
) -> list[float]:
    problem = hs.read(write(directory, size))
    return [time_call(lambda: hs.to_qubo(problem).to_dimod())[0]]


def time_figure(kind: str, suffix: str, size: int, directory: Path, client: Client) -> list[float]:
    problem = hs.read(path := inputs.write_points(directory, size))
    output_path = directory / f"figure{suffix}"
    options: dict[str, Any] = {"time_limit": 0.2 + size / 1e6, "seed": 1}
    local_seconds = time_call(getattr(hs.solve(problem, **options), kind), output_path)[0]
    process_seconds, stdout = time_call(
        run_command, "solve", path, json=True, **options, **{kind: output_path}
    )
    remote_seconds, reply = time_call(client.solve, problem, **options)
    remote_seconds += time_call(getattr(reply, kind), output_path)[0]
    return [
        local_seconds,
        compute_overhead(process_seconds, json.loads(stdout)),
        compute_overhead(remote_seconds, reply.to_dict()),
    ]


def time_recall(size: int, directory: Path, client: Client) -> list[float]:
    """Recall among ten images of `size` pixels, from the first with a fifth of them flipped."""
    rng = np.random.default_rng(size)
    side = math.isqrt(size)
    patterns = rng.random((10, side, side)) < 0.5
    probe = patterns[0] ^ (rng.random((side, side)) < 0.2)
    *pattern_paths, probe_path = files = [directory / f"{k}.png" for k in range(len(patterns) + 1)]
    for file, pixels in zip(files, [*patterns, probe], strict=True):
        Image.fromarray(pixels).save(file)
    return [
        time_call(recall, patterns, probe, "projection")[0],
        time_call(
            run_command,
            "recall",
            *pattern_paths,
            probe=probe_path,
            output=directory / "recalled.png",
        )[0],
        time_call(client.recall, patterns, probe, "projection")[0],
    ]


class Feature(NamedTuple):
    measure: Callable[[int, Path, Client], list[float]]
    sizes: tuple[int, ...]


SOLVE_FEATURES = {
    name: Feature(partial(time_solve, case), case.sizes) for name, case in SOLVE_CASES.items()
}
OTHER_FEATURES = {
    "batch": Feature(time_batch, (10, 500, 5_000)),
    "plot": Feature(partial(time_figure, "plot", ".png"), LARGE_SIZES),
    "report": Feature(partial(time_figure, "report", ".html"), LARGE_SIZES),
    "recall": Feature(time_recall, (144, 100_000, 1_000_000)),
    "export-tour": Feature(partial(time_export, inputs.write_points), (10, 45, 80)),  # n⁴ terms
    "export-model": Feature(partial(time_export, inputs.write_model), (100, 1_000, 3_150)),  # n²
}
TABLES = {
    "| feature | size | read | solve | Python adds | command adds | gRPC adds |": SOLVE_FEATURES,
    "| feature | size | Python | command | gRPC |": OTHER_FEATURES,
}


def print_feature(name: str, feature: Feature, size_count: int, client: Client) -> None:
    with tempfile.TemporaryDirectory() as directory, chdir(directory):
        feature.measure(feature.sizes[0], Path(directory), client)  # loads kernels and modules
        for size in feature.sizes[:size_count]:
            times = feature.measure(size, Path(directory), client)
            print(f"| {name} | {size:,} |", *(f"{seconds:.3f} |" for seconds in times), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    names = [*SOLVE_FEATURES, *OTHER_FEATURES]
    parser.add_argument("features", nargs="*", choices=names, help="by default all")
    parser.add_argument("--size-count", type=int, default=3, help="run only the smallest sizes")
    arguments = parser.parse_args()
    with start_temporary_server() as (_, address), Client(address) as client:
        for header, features in TABLES.items():
            print(header)
            for name, feature in features.items():
                if name in (arguments.features or names):
                    print_feature(name, feature, arguments.size_count, client)


if __name__ == "__main__":
    main()
