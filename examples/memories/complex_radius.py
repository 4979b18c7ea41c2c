"""The maximum number of flipped bits at which a complex memory recalls 85% of its probes."""

import matplotlib.pyplot as plt
import numpy as np
from helpers import compute_match_fraction, flip_bits, make_random_patterns, save_or_show_figure

from hopsolve.memory import ComplexHopfield

SET_COUNT = 40
PROBES_PER_PATTERN = 4
rng = np.random.default_rng(0)
sizes = range(10, 101, 10)


def find_tolerance_radius(n, count):
    """Return the radius by bisection, or None if fewer than 85% of the patterns are stable."""
    pattern_sets = [
        make_random_patterns(rng, count, n, complex_valued=True) for _ in range(SET_COUNT)
    ]
    trials = [
        (ComplexHopfield(n).store(patterns, warn=False), np.tile(patterns, (PROBES_PER_PATTERN, 1)))
        for patterns in pattern_sets
    ]
    passed = -1
    failed = n
    while failed - passed > 1:
        flip_count = (passed + failed) // 2
        fractions = [
            compute_match_fraction(
                memory.recall(flip_bits(rng, patterns, flip_count), "sync").state, patterns
            )
            for memory, patterns in trials
        ]
        passed, failed = (
            (flip_count, failed) if np.mean(fractions) >= 0.85 else (passed, flip_count)
        )
    return passed if passed >= 0 else None


plt.figure(figsize=(6, 3.6))
for count in 3, 5, 7:
    radii = [find_tolerance_radius(n, count) for n in sizes]
    print(f"{count} patterns: {radii}")
    plt.plot(sizes, np.array(radii, float), "o-", label=f"{count} patterns")
plt.gca().set(xlabel="neurons N (2N bits)", ylabel="tolerance radius, bits")
plt.legend()
save_or_show_figure()
