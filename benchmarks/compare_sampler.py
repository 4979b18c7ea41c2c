"""Compare HopfieldSampler with dwave's annealer at equal reads and sweeps, on one thread."""

import time
from functools import partial

import dimod
import networkx as nx
import numpy as np
from dwave.samplers import SimulatedAnnealingSampler

import hopsolve as hs

SETTINGS = ((1, 1000), (100, 10), (100, 1000))  # (reads, sweeps)


def generate_models() -> dict[str, dimod.BinaryQuadraticModel]:
    rng = np.random.default_rng(1)
    graph = nx.random_regular_graph(6, 1000, seed=1)
    return {
        "dense Ising, 20": dimod.generators.ran_r(1, 20, seed=1),
        "sparse Ising, 1,000": dimod.generators.ran_r(1, graph, seed=1),
        "dense QUBO, 200": dimod.BQM(np.triu(rng.normal(size=(200, 200))), "BINARY"),
        "20 of 100, penalised": dimod.generators.combinations(100, 20, strength=5)
        + dimod.BQM(np.triu(rng.normal(size=(100, 100))) / 10, "BINARY"),
    }


def main() -> None:
    samplers = {
        "hopsolve": partial(hs.HopfieldSampler().sample, threads=1),
        "dwave": SimulatedAnnealingSampler().sample,
    }
    for name, model in generate_models().items():
        samplers["hopsolve"](model, num_reads=1, num_sweeps=1)  # loads the kernels
        for reads, sweeps in SETTINGS:
            cells = []
            for title, sample in samplers.items():
                start_time = time.process_time()
                energies = sample(model, num_reads=reads, num_sweeps=sweeps, seed=1).record.energy
                milliseconds = 1000 * (time.process_time() - start_time)
                cells.append(
                    f"{title} {milliseconds:7.1f} ms, mean {energies.mean():9.2f}, "
                    f"best {energies.min():9.2f}"
                )
            print(f"{name:21} {reads:3} x {sweeps:4}  {' | '.join(cells)}")


if __name__ == "__main__":
    main()
