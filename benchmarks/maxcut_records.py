"""The spin network's distance to the best known values of Max-Cut and QUBO instances.

DATA_DIRECTORY holds gset/ (with K2000) and qubo/ (Biq Mac). The sections are:

    gaps     Gset from 2,000 nodes and K2000, 5 s for each of --seeds seeds
    optimum  the time to G81's optimum, within 60 s
    biqmac   how many of 20 seeds reach each optimum in 0.1 s

With --mqlib, that program's heuristics run once in `gaps`, on their one thread.
"""

import argparse
import math
import subprocess
import tempfile
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np

import hopsolve as hs
from hopsolve.benchmarking.best_known import find_best_known

MIN_NODES = 2000
GAP_SECONDS = 5.0
OPTIMUM_SECONDS = 60.0
BIQ_MAC_SECONDS = 0.1
BIQ_MAC_SEEDS = 20
MQLIB_HEURISTICS = ("BURER2002", "MERZ1999GLS", "PALUBECKIS2004bMST2")


class Instance(NamedTuple):
    name: str
    problem: hs.MaxCut | hs.QUBO
    best_known: float

    def compute_gap(self, objectives: list[float]) -> float:
        """Return the mean distance of `objectives` to the best known cut, in percent."""
        return 100 * (1 - fmean(objectives) / self.best_known)

    @property
    def is_lattice(self) -> bool:
        pairs = self.problem.form.pairs
        return bool((np.bincount(np.append(pairs.rows, pairs.columns)) == 4).all())


def read_instances(directory: Path) -> list[Instance]:
    instances = []
    for path in directory.iterdir():
        name = path.name.removesuffix(".xz").rpartition(".")[0]
        problem = hs.read(path)
        if (best_known := find_best_known(problem, name)) is None:
            print(f"{name} skipped: no best known value")
        else:
            instances.append(Instance(name, problem, best_known))
    return sorted(instances, key=lambda instance: (len(instance.name), instance.name))


def run_mqlib(program: Path, heuristic: str, problem: hs.MaxCut | hs.QUBO) -> float:
    rows, columns, weights = problem.form.pairs
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "graph.txt")
        edges = np.column_stack((rows + 1, columns + 1, weights))
        np.savetxt(path, edges, "%.17g", header=f"{problem.size} {len(edges)}", comments="")
        command = [
            str(program),
            "-h",
            heuristic,
            "-fM",
            str(path),
            "-r",
            str(GAP_SECONDS),
            "-s",
            "1",
            "-nv",
        ]
        output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return float(output.split(",")[3])


def measure_gaps(instances: list[Instance], arguments: argparse.Namespace) -> None:
    gaps = {}
    for instance in instances:
        if instance.problem.size < MIN_NODES:
            continue
        results = [
            hs.solve(instance.problem, time_limit=GAP_SECONDS, seed=seed, threads=arguments.threads)
            for seed in range(arguments.seeds)
        ]
        cuts = [result.objective or 0 for result in results]
        network_gap = instance.compute_gap([result.network_objective or 0 for result in results])
        gaps[instance.name] = gap = instance.compute_gap(cuts)
        line = f"{instance.name:6} best known {instance.best_known:g}: {cuts}, gap {gap:.3f}%"
        line += f", before the polish {network_gap:.3f}%"
        for heuristic in MQLIB_HEURISTICS if arguments.mqlib else ():
            line += f", {heuristic} {run_mqlib(arguments.mqlib, heuristic, instance.problem):g}"
        print(line, flush=True)
    groups = {
        "Gset": [name for name in gaps if name.startswith("G")],
        "lattices": [one.name for one in instances if one.name in gaps and one.is_lattice],
    }
    for label, names in groups.items():
        if names:
            print(f"mean gap of {len(names)} {label}: {fmean(gaps[name] for name in names):.3f}%")


def measure_time_to_target(
    instance: Instance, target: float, timeout: float, seed: int, threads: int | None
) -> float:
    """Return the seconds to `target`, or inf if `timeout` seconds do not reach it."""
    result = hs.solve(
        instance.problem, target=target, time_limit=timeout, seed=seed, threads=threads
    )
    return result.trace[-1][0] if result.stopped_by == "target" else math.inf


def measure_optimum(instances: list[Instance], arguments: argparse.Namespace) -> None:
    (instance,) = [one for one in instances if one.name == "G81"]
    for seed in range(arguments.seeds):
        seconds = measure_time_to_target(
            instance, instance.best_known, OPTIMUM_SECONDS, seed, arguments.threads
        )
        print(f"G81, seed {seed}: {instance.best_known:g} after {seconds:.2f} s", flush=True)


def measure_biq_mac(instances: list[Instance], arguments: argparse.Namespace) -> None:
    for instance in instances:
        times = [
            measure_time_to_target(
                instance, instance.best_known, BIQ_MAC_SECONDS, seed, arguments.threads
            )
            for seed in range(BIQ_MAC_SEEDS)
        ]
        hit_count = sum(seconds <= BIQ_MAC_SECONDS for seconds in times)
        print(f"{instance.name:10} {hit_count} of {len(times)}, slowest {1e3 * max(times):.1f} ms")


SECTIONS = {
    "gaps": ("gset", measure_gaps),
    "optimum": ("gset", measure_optimum),
    "biqmac": ("qubo", measure_biq_mac),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data_directory", type=Path, metavar="DATA_DIRECTORY")
    parser.add_argument("--sections", nargs="+", choices=SECTIONS, default=[*SECTIONS])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--mqlib", type=Path, help="the path of MQLib's program")
    parsed = parser.parse_args()
    subdirectories = {SECTIONS[section][0] for section in parsed.sections}
    loaded = {name: read_instances(parsed.data_directory / name) for name in subdirectories}
    for section in parsed.sections:
        subdirectory, measure = SECTIONS[section]
        measure(loaded[subdirectory], parsed)
