"""Find violated inequalities: in the pool, by exact subtour separation, and by comb heuristics."""

from collections.abc import Iterable, Sequence

import numpy as np

from hopsolve.exact.tour.combs import separate_combs
from hopsolve.exact.tour.graph import Support, shrink_support
from hopsolve.exact.tour.inequalities import (
    Inequality,
    Longs,
    build_table,
    compute_violations,
    encode_inequality,
)
from hopsolve.exact.tour.subtours import separate_subtours
from hopsolve.exact.tour.tightening import project_labels, tighten_labels
from hopsolve.jit.types import Flags
from hopsolve.tours.components import label_components

MIN_VIOLATION = 2e-3
MAX_CUTS = 250  # from each source
MAX_TIGHTENED = 400
MAX_POOL_SIZE = 4000


class Separator:
    """Separates inequalities, and keeps a pool of those that were recently binding."""

    def __init__(self, node_count: int, stop_flag: Flags) -> None:
        self.node_count = node_count
        self.stop_flag = stop_flag
        self.rng = np.random.default_rng(0)
        self.pool: dict[Inequality, None] = {}  # least recently binding first

    def add_to_pool(self, inequalities: Iterable[Inequality]) -> None:
        for inequality in inequalities:
            self.pool.pop(inequality, None)
            self.pool[inequality] = None
        if len(self.pool) > MAX_POOL_SIZE:
            self.pool = dict.fromkeys(list(self.pool)[-MAX_POOL_SIZE * 3 // 4 :])

    def find_violated(self, support: Support, binding: Sequence[Inequality]) -> list[Inequality]:
        """Return inequalities that `support` violates. `binding` ones seed the local search."""
        self.add_to_pool(binding)
        pool = list(self.pool)
        table = build_table(pool, self.node_count)
        violations = compute_violations(table, support.graph, support.values)
        ranking = np.argsort(-violations, kind="stable")
        violated_count = np.count_nonzero(violations > MIN_VIOLATION)
        cuts = [pool[index] for index in ranking[: min(violated_count, MAX_CUTS)]]
        shrunk = shrink_support(support)
        component = label_components(shrunk.pairs, shrunk.size)
        cuts += encode_rows(separate_subtours(shrunk, component, self.stop_flag), shrunk)
        if self.stop_flag[0] or component.any():
            return cuts
        near_tight = [pool[index] for index in ranking[: 3 * MAX_TIGHTENED] if pool[index].rhs > 2]
        chosen = self.rng.permutation(len(near_tight))[:MAX_TIGHTENED]
        seeds = build_table([near_tight[index] for index in chosen], self.node_count)
        for labels in (
            separate_combs(shrunk, self.rng, self.stop_flag),
            project_labels(seeds, shrunk, self.rng),
        ):
            violations = tighten_labels(shrunk, labels)
            ranking = np.argsort(-violations, kind="stable")[:MAX_CUTS]
            cuts += encode_rows(labels[ranking[violations[ranking] > MIN_VIOLATION]], shrunk)
        return list(dict.fromkeys(cuts))


def encode_rows(labels: Longs, support: Support) -> list[Inequality]:
    """Expand (cuts, groups) `labels` to the original nodes."""
    return [cut for row in labels if (cut := encode_inequality(row[support.group]))]
