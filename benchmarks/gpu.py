"""Run the GPU tests, then time device="cuda" beside two CPU threads and simulated-bifurcation.

Needs a GPU, the extras `cuda` and `test`, and `pip install simulated-bifurcation`.

Usage: python benchmarks/gpu.py GSET_FILE...
"""

import math
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from statistics import fmean, geometric_mean, median
from typing import NamedTuple

import numpy as np
lazy from gpu_bifurcation import BifurcationRunner

import hopsolve as hs
from hopsolve.benchmarking.best_known import find_best_known
from hopsolve.common.system import get_cpu_count
from hopsolve.networks.spin import schedules
from hopsolve.networks.spin.cuda.annealer import create_replicas
from hopsolve.networks.spin.cuda.dense import DenseReplicas
from hopsolve.networks.spin.cuda.runtime import get_gpu
from hopsolve.networks.spin.graph import SpinGraph
from hopsolve.networks.spin.network import ScaledNetwork
from hopsolve.networks.spin.penalties import NoPenalties

TARGET_FRACTION = 0.999
TIMEOUT = 5.0  # seconds; a miss counts as this
SEED_COUNT = 5
MAX_MISSES = 2  # if the first seeds all miss, the others are skipped
CPUS_PER_PROCESS = 5  # leaves each two-thread solve its own physical cores
RECORD_SECONDS = 1.0
TIMED_SWEEPS = 1024
TESTS = Path(__file__).parents[1] / "tests/networks/spin/cuda"


class Instance(NamedTuple):
    name: str
    problem: hs.MaxCut
    best_cut: float

    @property
    def target(self) -> int:
        return math.ceil(TARGET_FRACTION * self.best_cut)


class Timing(NamedTuple):
    seconds: float  # the mean over the seeds
    miss_count: int

    def __str__(self) -> str:
        misses = f" ({self.miss_count} missed)" if self.miss_count else ""
        return f"{1000 * self.seconds:,.1f}{misses}"


def read_instance(path: str) -> Instance:
    name = Path(path).name.partition(".")[0]
    problem = hs.read(path)
    best_cut = find_best_known(problem, name)
    if not isinstance(problem, hs.MaxCut) or best_cut is None:
        sys.exit(f"{path} is not a Max-Cut instance with a best known cut")
    return Instance(name, problem, best_cut)


def summarize_times(times: list[float]) -> Timing:
    return Timing(fmean(times), times.count(TIMEOUT))


def time_solve(problem: hs.MaxCut, target: float, device: str, timeout: float, seed: int) -> float:
    """Return the wall time of the whole call, transfers included, or `timeout` for a miss."""
    start_time = time.perf_counter()
    result = hs.solve(
        problem, device=device, threads=2, target=target, time_limit=timeout, seed=seed
    )
    return time.perf_counter() - start_time if result.stopped_by == "target" else timeout


def time_hopsolve(instance: Instance, device: str) -> Timing:
    hs.solve(instance.problem, device=device, time_limit=0.1)  # loads kernels and libraries
    times: list[float] = []
    while len(times) < SEED_COUNT and times != [TIMEOUT] * MAX_MISSES:
        times.append(time_solve(instance.problem, instance.target, device, TIMEOUT, len(times)))
    return summarize_times(times)


def time_bifurcation(instance: Instance) -> tuple[Timing, float]:
    """Also return its best cut. A miss takes twice TIMEOUT, so none is repeated."""
    upper = 2 * instance.problem.to_spin_costs().couplings
    runner = BifurcationRunner((upper + upper.T).tocsr())
    runs = [runner.run_to_target(instance.target, TIMEOUT, 0)]
    while len(runs) < SEED_COUNT and sum(run.seconds for run in runs) < TIMEOUT / 4:
        runs.append(runner.run_to_target(instance.target, TIMEOUT, len(runs)))
    return summarize_times([run.seconds for run in runs]), max(run.cut for run in runs)


def measure_bandwidth() -> float:
    """Return the bytes per second that a copy in the GPU's memory reads and writes."""
    gpu = get_gpu()
    with gpu.use_stream():
        source, target = gpu.arrays.ones((2, 2**30), np.uint8)
        gpu.synchronize_stream()
        start_time = time.perf_counter()
        for _ in range(100):
            target[...] = source
        gpu.synchronize_stream()
    return 200 * source.nbytes / (time.perf_counter() - start_time)


def print_throughput(instances: list[Instance]) -> None:
    """An edge update adds one neighbour's output to one neuron's field, in one replica.

    The limit is for reading that output from the GPU's memory or, for a matrix product, for
    reading each weight once for all replicas.
    """
    gpu = get_gpu()
    bandwidth = measure_bandwidth()
    print(f"\n{gpu.name}; a copy moves {bandwidth / 1e12:.2f} TB/s\n")
    print("| graph | replicas | µs per sweep | 10¹² edge updates/s | bandwidth limit |")
    for name, problem, _ in instances:
        network = ScaledNetwork(NoPenalties(SpinGraph(problem)), is_inertial=True)
        with gpu.use_stream():
            replicas = create_replicas(gpu, network)
            replicas.set_schedule(schedules.LONG_ANNEAL, np.ones(1, np.float32))
            replicas.add_noise(1, np.random.default_rng(0))
            table = replicas.tabulate_schedule(np.linspace(0, 1, TIMED_SWEEPS + 1))
            times = []
            for _ in range(5):
                start_time = time.perf_counter()
                replicas.run_sweeps(table)
                gpu.synchronize_stream()
                times.append((time.perf_counter() - start_time) / TIMED_SWEEPS)
        rate = len(network.graph.couplings.values) * replicas.replica_count / median(times)
        limit = bandwidth / replicas.dtype.itemsize
        if isinstance(replicas, DenseReplicas):
            limit = bandwidth / replicas.matrix.itemsize * replicas.replica_count
        print(
            f"| {name} | {replicas.replica_count} | {1e6 * median(times):.1f} "
            f"| {rate / 1e12:.2f} | {limit / 1e12:.2f} |"
        )


def print_records(instances: list[Instance]) -> None:
    print(f"\n| graph | best known | mean cut in {RECORD_SECONDS:g} s | ms to the best known |")
    for name, problem, best_cut in instances:
        results = [
            hs.solve(problem, device="cuda", target=best_cut, time_limit=RECORD_SECONDS, seed=seed)
            for seed in range(SEED_COUNT)
        ]
        mean_cut = fmean(result.objective or 0 for result in results)
        times = [
            f"{1000 * one.seconds:.0f}" if one.stopped_by == "target" else "-" for one in results
        ]
        print(f"| {name} | {best_cut:.0f} | {mean_cut:.1f} | {', '.join(times)} |")


def print_times_to_target(instances: list[Instance]) -> None:
    gpu_timings = [time_hopsolve(instance, "cuda") for instance in instances]
    process_count = max(get_cpu_count() // CPUS_PER_PROCESS, 1)
    with ProcessPoolExecutor(process_count, get_context("spawn")) as pool:
        cpu_timings = list(pool.map(time_hopsolve, instances, ["cpu"] * len(instances)))
    print(f"\nMilliseconds to {TARGET_FRACTION:.1%} of the best known cut\n")
    print("| graph | target | cuda | two CPU threads | simulated-bifurcation | its best cut |")
    speedups = []
    for instance, gpu, cpu in zip(instances, gpu_timings, cpu_timings, strict=True):
        peer, peer_cut = time_bifurcation(instance)
        speedups.append((cpu.seconds / gpu.seconds, peer.seconds / gpu.seconds))
        print(f"| {instance.name} | {instance.target} | {gpu} | {cpu} | {peer} | {peer_cut:.0f} |")
    over_cpu, over_peer = map(geometric_mean, zip(*speedups, strict=True))
    print(f"Geometric mean speed-up: {over_cpu:.1f} over the CPU, {over_peer:.1f} over the package")


def main(paths: list[str]) -> int:
    try:
        get_gpu()  # without one the tests would skip, and pass
    except hs.InputError as error:
        sys.exit(str(error))
    command = [sys.executable, "-m", "pytest", "-q", "-k", "not emulated_gpu", str(TESTS)]
    exit_code = subprocess.run(command, check=False).returncode
    instances = [read_instance(path) for path in paths]
    if instances:
        print_throughput(instances)
        print_records(instances)
        print_times_to_target(instances)
    return exit_code


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
