"""Run one baseline in a process of its own: `python -m hopsolve.baselines.worker`.

Most of these solvers hold the GIL and cannot be interrupted, so only a process can be stopped.
"""

import json
import pickle
import signal
import sys
import time
from pkgutil import resolve_name

from hopsolve.baselines.protocol import Limits


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C means
    function, problem, seconds, threads, seed = pickle.load(sys.stdin.buffer)
    solve = resolve_name(f"hopsolve.baselines.{function}")
    print("hopsolve started 0", flush=True)
    output = solve(problem, Limits(time.perf_counter() + seconds, threads, seed))
    print("\nhopsolve output", json.dumps(output), flush=True)


if __name__ == "__main__":
    main()
