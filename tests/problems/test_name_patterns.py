from itertools import permutations

import pytest

import hopsolve as hs
from hopsolve.problems.name_patterns import expand_weight_patterns, group_by_family, select_names

NAMES = ["cover_1", "cover_12", "cover_*", "x[1]", "x[2]", "x1", "line\nbreak"]


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("cover_1*", ["cover_1", "cover_12"]),
        ("cover_*", ["cover_*"]),
        ("cover_?", ["cover_1", "cover_*"]),
        ("x[1]", ["x[1]"]),
        ("x[*]", ["x[1]", "x[2]"]),
        ("*", NAMES),
    ],
)
def test_pattern_selects_names(pattern, expected):
    assert select_names(pattern, NAMES, "weights") == expected


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("Cover_*", "weights: no constraint matches 'Cover_"),
        ("x[12]*", "no constraint matches"),
        ("cover1", "there is no constraint 'cover1'. Did you mean 'cover_1'"),
    ],
)
def test_pattern_without_match_is_rejected(pattern, message):
    with pytest.raises(hs.InputError, match=message):
        select_names(pattern, NAMES, "weights")


def test_most_specific_weight_wins_in_any_order():
    for items in permutations({"*": 1, "a*": 2, "ab*": 3, "ab": 4}.items()):
        weights = expand_weight_patterns(dict(items), ["z", "a", "ab", "abc"])
        assert weights == {"z": 1, "a": 2, "ab": 4, "abc": 3}


def test_families_partition_names():
    expected = {
        "cover_*": ["cover_mon", "cover_may", "cover_tue", "cover_wed"],
        "max_hours_*": ["max_hours_ann", "max_hours_al"],
        "max_nights_*": ["max_nights_ann", "max_nights_bo"],
        "link[*": ["link[10,1]", "link[11,1]"],
        "c*": ["c10", "c11"],
        "budget": ["budget"],
    }
    assert group_by_family(name for names in expected.values() for name in names) == expected
