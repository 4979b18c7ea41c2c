"""Time `hopsolve solve` with an empty kernel cache, then with a full one, and `hopsolve --help`.

Usage: python benchmarks/startup.py FILE...
"""

import os
import subprocess
import sys
import tempfile
import time
from statistics import median

REPETITIONS = 5


def time_command(cache_directory: str, *arguments: str) -> float:
    environment = os.environ | {"NUMBA_CACHE_DIR": cache_directory}
    start_time = time.perf_counter()
    subprocess.run(["hopsolve", *arguments], env=environment, capture_output=True, check=True)
    return time.perf_counter() - start_time


if __name__ == "__main__":
    for path in sys.argv[1:]:
        with tempfile.TemporaryDirectory() as cache:
            print(f"{path}, first run: {time_command(cache, 'solve', path):.1f} s", flush=True)
            for command in (["solve", path], ["--help"]):
                seconds = median(time_command(cache, *command) for _ in range(REPETITIONS))
                print(f"hopsolve {' '.join(command)}: {seconds:.2f} s", flush=True)
