"""The maximum random pattern count at which half are stable, for real and complex neurons."""

import matplotlib.pyplot as plt
import numpy as np
from helpers import make_random_patterns, save_or_show_figure

from hopsolve.memory import ComplexHopfield, DiscreteHopfield

SET_COUNT = 100
rng = np.random.default_rng(0)
sizes = np.arange(10, 101, 10)


def compute_stable_fraction(memory_class, n, count):
    pattern_sets = (
        make_random_patterns(rng, count, n, memory_class is ComplexHopfield)
        for _ in range(SET_COUNT)
    )
    return (
        1
        - np.mean(
            [len(memory_class(n).store(patterns, warn=False).unstable) for patterns in pattern_sets]
        )
        / count
    )


plt.figure(figsize=(6, 3.6))
for name, memory_class in ("real", DiscreteHopfield), ("complex", ComplexHopfield):
    capacities = []
    count = 1
    for n in sizes.tolist():
        while compute_stable_fraction(memory_class, n, count + 1) >= 0.5:
            count += 1
        capacities.append(count)
    print(f"{name}: {capacities}, slope {np.polyfit(sizes, capacities, 1)[0]:.3f}")
    plt.plot(sizes, capacities, "o-", label=name)
plt.plot(sizes, 0.14 * sizes, "k--", label="0.14 N")
plt.plot(sizes, sizes / (2 * np.log(sizes)), "k:", label="N / (2 ln N)")
plt.gca().set(xlabel="neurons N", ylabel="patterns")
plt.legend()
save_or_show_figure()
