"""Compare the travel between strokes with vpype's `linesort`, on generated drawings.

Usage: python benchmarks/strokes.py PYTHON, where PYTHON is an interpreter that has vpype.
"""

import json
import subprocess
import sys
import time
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

import hopsolve as hs

# Prints the pen-up length and the CPU seconds of the sort.
VPYPE_SCRIPT = """
import json, sys, time, vpype, vpype_cli
lines = [[complex(*start), complex(*end)] for start, end in json.load(sys.stdin)]
document = vpype.Document(vpype.LineCollection(lines))
start = time.process_time()
document = vpype_cli.execute(sys.argv[1], document)
print(document.pen_up_length(), time.process_time() - start)
"""


def create_drawings() -> Iterator[tuple[str, NDArray[np.float64]]]:
    rng = np.random.default_rng(1)
    for name, count, length in (("dashes", 2000, 20), ("lines", 2000, 600), ("dashes", 20_000, 6)):
        starts = 1000 * rng.random((count, 2))
        ends = starts + length * (rng.random((count, 2)) - 0.5)
        yield f"{count:,} random {name}", np.stack((starts, ends), axis=1)
    patches = []
    for centre, angle in zip(1000 * rng.random((100, 2)), np.pi * rng.random(100), strict=True):
        along, across = np.array([(np.cos(angle), np.sin(angle)), (-np.sin(angle), np.cos(angle))])
        for offset in np.linspace(-29, 29, 30):
            middle, half = centre + offset * across, np.sqrt(30**2 - offset**2) * along
            patches.append((middle - half, middle + half))
    yield "3,000 hatch lines in 100 discs", rng.permutation(patches)


def run_vpype(python: str, command: str, segments: NDArray[np.float64]) -> tuple[float, ...]:
    output = subprocess.run(
        [python, "-c", VPYPE_SCRIPT, command],
        input=json.dumps(segments.tolist()),
        capture_output=True,
        text=True,
        check=True,
    ).stdout
    return tuple(map(float, output.split()))


def main(python: str) -> None:
    hs.solve(hs.TSP.from_segments(next(create_drawings())[1]), time_limit=0.1)  # loads the kernels
    for name, segments in create_drawings():
        for reversible in (True, False):
            problem = hs.TSP.from_segments(segments, reversible, open=True)
            start = time.process_time()
            result = hs.solve(problem, restarts=1, threads=1, seed=0)
            seconds = time.process_time() - start
            assert result.objective is not None
            print(f"{name}, {reversible=}: {result.objective:.0f} in {seconds:.1f} CPU-s", end="")
            print(f", bound {result.bound or 0:.0f}, unpolished {result.network_objective:.0f}")
            commands = ["linesort"] if reversible else ["linesort --no-flip"]
            if reversible and len(segments) <= 3000:
                commands.append("linesort --two-opt")
            for command in commands:
                travel, seconds = run_vpype(python, command, segments)
                change = result.objective / travel - 1
                print(f"  {command}: {travel:.0f} in {seconds:.1f} CPU-s; hopsolve {change:+.1%}")


if __name__ == "__main__":
    main(sys.argv[1])
