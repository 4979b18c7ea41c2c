"""Select constraints by name pattern, and group them into families by name."""

import fnmatch
import re
from collections.abc import Collection, Iterable, Mapping
from itertools import takewhile

from hopsolve.common.errors import InputError, quote_value
from hopsolve.problems.labels import LabelIndex

WILDCARDS = "*?"
MAX_PATTERNS = 1000
MAX_SUBFAMILIES = 3
WORD = re.compile(r"[\W_]*[^\W\d_]+")  # letters, with the separators before them
LAST_TOKEN = re.compile(r"(?<![^\W_])[^\W_]+\Z")


def select_names(pattern: str, names: Collection[str], parameter: str) -> list[str]:
    """Return the name that equals `pattern`, or else all that match it.

    `*` matches any text and `?` one character. Brackets are literal, as names contain them.

    Raises:
        InputError: Nothing matches.
    """
    if pattern in names:
        return [pattern]
    if not (isinstance(pattern, str) and any(map(pattern.count, WILDCARDS))):
        suggestion = LabelIndex(list(names)).suggest_labels(pattern)
        raise InputError(f"there is no constraint {quote_value(pattern)}{suggestion}", parameter)
    expression = re.compile(fnmatch.translate(pattern.replace("[", "[[]")))
    if not (matches := list(filter(expression.match, names))):
        raise InputError(f"no constraint matches {quote_value(pattern)}", parameter)
    return matches


def select_terms(
    terms: Mapping[str, float], pattern: str, names: Collection[str]
) -> dict[str, float]:
    return {name: terms[name] for name in select_names(pattern, names, "pattern") if name in terms}


def expand_weight_patterns(weights: Mapping[str, float], names: Iterable[str]) -> dict[str, float]:
    """Return `weights` by exact name.

    An exact name wins, and then the pattern with the most literal characters. The order of
    `weights` does not matter, because a protobuf map does not preserve it.
    """
    known_names = dict.fromkeys(names)
    patterns = sorted(
        weights.keys() - known_names.keys(),
        key=lambda pattern: (len(pattern) - sum(map(pattern.count, WILDCARDS)), pattern),
    )
    expanded: dict[str, float] = {}
    for count, pattern in enumerate(patterns, 1):
        if count > MAX_PATTERNS:
            raise InputError(f"may hold at most {MAX_PATTERNS:,} patterns", "weights")
        expanded |= dict.fromkeys(select_names(pattern, known_names, "weights"), weights[pattern])
    return expanded | {name: weight for name, weight in weights.items() if name in known_names}


def group_by_family(names: Iterable[str]) -> dict[str, list[str]]:
    """Group names by their leading words: "cover_*" for "cover_1" and "cover_2".

    A family of one is titled by its member's name.
    """
    families = {}
    for word, members in group_by_word(names, 0).items():
        subfamilies = group_by_word(members, len(word))
        # The second word is part of the family's name if it has few values: max_hours, max_nights.
        is_divided = len(subfamilies) <= MAX_SUBFAMILIES and all(
            second and len(group) > 1 for second, group in subfamilies.items()
        )
        for second, group in subfamilies.items() if is_divided else [("", members)]:
            families[get_family_title(group, word + second)] = group
    return families


def get_family_title(names: list[str], prefix: str) -> str:
    """Extend `prefix` by the complete words and numbers that all `names` have after it."""
    if len(names) == 1:
        return names[0]
    pairs = zip(min(names), max(names), strict=False)
    common = "".join(first for first, _ in takewhile(lambda pair: pair[0] == pair[1], pairs))
    return prefix + LAST_TOKEN.sub("", common[len(prefix) :]) + "*"


def group_by_word(names: Iterable[str], start: int) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for name in names:
        match = WORD.match(name, start)
        groups.setdefault(match[0] if match else "", []).append(name)
    return groups
