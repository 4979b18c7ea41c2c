"""Append measurements to a file, so that an interrupted benchmark can resume."""

import hashlib
import json
from contextlib import suppress
from dataclasses import asdict

from platformdirs import user_cache_path

from hopsolve.benchmarking.measurement import Measurement
from hopsolve.benchmarking.plan import BenchmarkPlan
from hopsolve.common.atomic_io import add_path_to_errors
from hopsolve.common.version import VERSION


class Checkpoint:
    """A JSON Lines file in the user's cache, keyed by the plan and the state of its input files."""

    def __init__(self, plan: BenchmarkPlan) -> None:
        file_states = [
            (file.resolve(), file.stat().st_size, file.stat().st_mtime_ns) for file in plan.files
        ]
        digest = hashlib.sha256(repr((VERSION, plan, file_states)).encode()).hexdigest()
        self.path = user_cache_path("hopsolve") / "bench" / f"{digest[:24]}.jsonl"

    def read_runs(self) -> list[Measurement]:
        runs = []
        with add_path_to_errors(self.path), suppress(FileNotFoundError):
            for line in self.path.read_text().splitlines():
                with suppress(ValueError):  # a truncated line; that run is repeated
                    runs.append(Measurement(**json.loads(line)))
        return runs

    def append_run(self, run: Measurement) -> None:
        with add_path_to_errors(self.path):
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self.path.open("a") as file:
                file.write("\n" + json.dumps(asdict(run)))

    def delete_file(self) -> None:
        self.path.unlink(missing_ok=True)
