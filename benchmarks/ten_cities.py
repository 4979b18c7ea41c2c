"""How often one restart finds the optimum of Hopfield and Tank's ten cities, by schedule."""

from pathlib import Path

import hopsolve as hs

PATH = Path(__file__).parent.parent / "examples" / "ten_cities.csv"
OPTIMUM = 2.690671
RESTARTS = 1000

if __name__ == "__main__":
    problem = hs.read(PATH)
    for schedule in ("annealed", "classic"):
        network = hs.HopfieldTank(schedule=schedule)
        lengths = [
            hs.solve(problem, network=network, restarts=1, seed=seed).objective
            for seed in range(RESTARTS)
        ]
        valid = [length for length in lengths if length is not None]
        optimal = sum(length < OPTIMUM + 1e-6 for length in valid)
        print(f"{schedule}: {len(valid)} valid and {optimal} optimal of {RESTARTS}")
