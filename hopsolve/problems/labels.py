"""The names that users give their cities, variables and facilities."""

from collections.abc import Hashable, Iterable, Sequence
from difflib import get_close_matches
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hopsolve.common.errors import InputError, quote_value

Label = Hashable

MAX_SUGGESTION_CANDIDATES = 20_000


def validate_labels(
    labels: Iterable[Label] | None, size: int, items: str = "cities", parameter: str = "labels"
) -> Sequence[Label]:
    """Return one unique label per item; by default the 0-based positions."""
    if labels is None:
        return range(size)
    names = labels if isinstance(labels, range) else tuple(labels)
    is_builtin = isinstance(names, range) or set(map(type, names)) <= {str, int}
    names = names if is_builtin else tuple(map(to_builtin, names))
    if len(names) != size:
        raise InputError(f"there are {len(names)} labels for {size} {items}", parameter)
    if isinstance(names, tuple) and not (is_builtin and has_unique_hashes(names)):
        seen_labels: set[Label] = set()
        for label in names:
            if not isinstance(label, Hashable):
                raise InputError(
                    f"{quote_value(label)} cannot be a label, as it is not hashable", parameter
                )
            if label in seen_labels:
                raise InputError(f"{quote_value(label)} names two {items}", parameter)
            seen_labels.add(label)
    return names


def has_unique_hashes(names: Sequence[Label]) -> bool:
    """A sufficient test for uniqueness, which for a million names is faster than a set."""
    hashes = np.sort(np.fromiter(map(hash, names), np.int64, len(names)))
    return bool((hashes[1:] != hashes[:-1]).all())


def to_builtin(label: Any) -> Any:
    return label.item() if isinstance(label, np.generic) else label


class LabelIndex:
    """Maps labels to indices. If all labels are text, an integer is a 0-based position."""

    def __init__(self, labels: Sequence[Label], item: str = "city") -> None:
        self.labels = labels
        self.item_noun = item

    @cached_property
    def index_by_label(self) -> dict[Label, int]:
        indices = {label: index for index, label in enumerate(self.labels)}
        if all(isinstance(label, str) for label in self.labels):
            indices.update((index, index) for index in range(len(self.labels)))
        return indices

    def get_index(self, label: Label, parameter: str) -> int:
        label = to_builtin(label)
        if isinstance(self.labels, range) and type(label) is int and label in self.labels:
            return self.labels.index(label)
        if not isinstance(label, Hashable) or label not in self.index_by_label:
            reason = f"there is no {self.item_noun} {quote_value(label)}"
            raise InputError(reason + self.suggest_labels(label), parameter)
        return self.index_by_label[label]

    def suggest_labels(self, label: Label) -> str:
        """Return a sentence with the labels that are similar to `label`, or ""."""
        if not isinstance(label, str):
            return ""
        candidates = self.labels[:MAX_SUGGESTION_CANDIDATES]
        by_key = {text[:100].casefold(): text for text in candidates if isinstance(text, str)}
        matches = get_close_matches(label[:100].casefold(), by_key)
        suggestions = " or ".join(quote_value(by_key[key]) for key in matches)
        return f". Did you mean {suggestions}?" if matches else ""

    def get_indices(self, labels: Iterable[Label], parameter: str) -> NDArray[np.int64]:
        requested = list(labels)
        try:
            return np.fromiter(
                map(self.index_by_label.__getitem__, requested), np.int64, len(requested)
            )
        except KeyError, TypeError:
            return np.array([self.get_index(label, parameter) for label in requested], np.int64)

    def get_index_pairs(
        self, edges: Iterable[Iterable[Label]], parameter: str
    ) -> NDArray[np.int64]:
        pairs = []
        for edge in edges:
            ends = tuple(edge) if isinstance(edge, Iterable) and not isinstance(edge, str) else ()
            if len(ends) != 2 or ends[0] == ends[1]:
                raise InputError(
                    f"{quote_value(edge)} is not a pair of different cities", parameter
                )
            pairs.append([self.get_index(end, parameter) for end in ends])
        return np.array(pairs, np.int64).reshape(-1, 2)
