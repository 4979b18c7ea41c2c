"""How many random patterns each learning rule keeps stable in 100 neurons."""

import matplotlib.pyplot as plt
import numpy as np
from helpers import make_random_patterns, save_or_show_figure

from hopsolve.memory import DiscreteHopfield

rng = np.random.default_rng(0)
counts = (5, 10, 15, 20, 30, 40, 50, 60, 80, 95, 100)
plt.figure(figsize=(6, 3.4))
for rule, style in zip(DiscreteHopfield.rules, ("-o", "-s", "-^", "--."), strict=True):
    fractions = []
    for count in counts:
        pattern_sets = [make_random_patterns(rng, count, 100) for _ in range(3)]
        unstable_counts = [
            len(DiscreteHopfield(100, rule).store(patterns, warn=False).unstable)
            for patterns in pattern_sets
        ]
        fractions.append(1 - np.mean(unstable_counts) / count)
    print(
        f"{rule}:",
        ", ".join(f"{fractions[index]:.0%} of {counts[index]}" for index in (1, 4, 8, 10)),
    )
    plt.plot(counts, fractions, style, label=rule, markersize=4)
plt.gca().set(xlabel="patterns stored", ylabel="stable fraction")
plt.legend(loc="center", bbox_to_anchor=(0.75, 0.65))
save_or_show_figure()
