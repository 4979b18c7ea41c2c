"""Seeded property tests of the LP parser. LP_FUZZ_SCALE multiplies the number of cases."""

import math
import os
import random
import re
from contextlib import suppress
from itertools import product
from pathlib import Path

import pytest

from hopsolve import InputError
from hopsolve.formats import lp
from hopsolve.formats.lp import tokens, words

SCALE = int(os.environ.get("LP_FUZZ_SCALE", "1"))
SEED_TEXTS = [
    path.read_text("latin-1") for path in sorted(Path(__file__).with_name("lp_files").iterdir())
]
FRAGMENTS = [
    *"+-*^[]/:<>=\\.,\n\t\0é\udcff", "^2", "->", "0", "1e308", "1e-320", "inf", "-inf", "nan",
    "free", "r:", "a", "\nBounds\n", "\nGenerals\n", "\nst\n", "\nEnd\n", "[ a * b ]", "= 1",
]  # fmt: skip
NAMES = ["x1", "e", "take[1,-2]", "y(a)", "inflow", "Größe"]
RELATION_SPELLINGS = {"<=": ["<=", "=<", "<"], ">=": [">=", "=>", ">"], "=": ["=", "=="]}

pytestmark = pytest.mark.filterwarnings("error")


def mutate_text(rng, text):
    parts = re.findall(r"\s+|\w+|.", text)
    for _ in range(rng.randint(1, 3)):
        start = rng.randrange(len(parts))
        replacement = rng.choice([[], [rng.choice(FRAGMENTS)], [rng.choice(parts)]])
        parts[start : start + rng.choice([0, 1, 1, 3])] = replacement
    return "".join(parts)


def draw_terms(rng, names, degrees):
    """Return (coefficient, variables) pairs. Quarters keep all sums exact."""
    return [
        (rng.randint(-12, 12) / rng.choice([1, 4]), rng.choices(names, k=rng.choice(degrees)))
        for _ in range(rng.randint(1, 5))
    ]


def evaluate_terms(terms, state):
    return sum(value * math.prod(state[name] for name in names) for value, names in terms)


def format_terms(rng, terms, separators):
    """Return `terms` with random spellings, and one of `separators` between tokens."""
    parts = []
    for value, names in terms:
        parts.append("-" if value < 0 else "+")
        number = rng.choice(["{:g}", "{:.2f}", "{:e}"]).format(abs(value))
        if len(names) == 2:
            factor = ["^", "2"] if names[0] == names[1] else ["*", names[1]]
            parts += ["2", "[", number, names[0], *factor, "]", "/", "2"]
        elif names == ["e"]:  # `2e+1` would be a number
            parts.append(f"{number} e")
        else:
            parts += names if names and abs(value) == 1 else [number, *names]
    return "".join(word + rng.choice(separators) for word in parts)


@pytest.mark.parametrize("seed", range(150 * SCALE))
def test_written_model_is_parsed_back(seed, monkeypatch):
    rng = random.Random(seed)
    monkeypatch.setattr(tokens, "CHUNK_BYTES", rng.choice([8, 50, 2**17]))
    names = rng.sample(NAMES, 4)
    inline = rng.choice([[" "], [""], ["", " ", "\t"]])
    multiline = [*inline, *inline, "\n", " \\ comment\n"]
    objective = draw_terms(rng, names, [0, 1, 2])
    lines = ["Minimize", "cost:" + format_terms(rng, objective, multiline), "Subject To"]
    rows = []
    for index in range(rng.randrange(3)):
        left = draw_terms(rng, names, [0, 1, 1])
        right = draw_terms(rng, names, rng.choice([[0], [0, 1]]))
        relation = rng.choice(["<=", "<=", ">=", ">=", "="])
        needs_label = rows and any(variables for _, variables in rows[-1][2])
        rows.append((left, relation, right))
        lines.append(
            (f"r{index}:" if needs_label or rng.random() < 0.5 else "")
            + format_terms(rng, left, multiline)
            + rng.choice(RELATION_SPELLINGS[relation])
            + format_terms(rng, right, inline)
        )
    problem = lp.parse_problem("\n".join([*lines, "Binaries", *names, "End"]), "")

    assert sorted(problem.labels) == sorted(names)
    for values in product((0, 1), repeat=len(names)):
        state = dict(zip(names, values, strict=True))
        expected = evaluate_terms(objective, state)
        for left, relation, right in rows:
            excess = evaluate_terms(left, state) - evaluate_terms(right, state)
            if (excess > 0 and relation != ">=") or (excess < 0 and relation != "<="):
                expected = math.inf
        assert problem.objective(state) == expected


def test_mutated_files_raise_only_input_errors():
    rng = random.Random(0)
    case_count = 1500 * SCALE
    accepted_count = 0
    for _ in range(case_count):
        text = mutate_text(rng, rng.choice(SEED_TEXTS))
        with suppress(InputError):
            lp.parse_problem(text, "")
            accepted_count += 1
    assert case_count / 20 < accepted_count < case_count / 2


def test_line_numbers_survive_chunking(monkeypatch):
    monkeypatch.setattr(tokens, "CHUNK_BYTES", 64)
    rows = [f" r{index}: a+b <= 1 \\ note" if index % 9 else "" for index in range(100)]
    rows[77] = " a b <= 1"
    with pytest.raises(InputError, match="line 81: unexpected 'b'"):
        lp.parse_model("\n".join(["max", "a", "st", *rows, "end"]))


@pytest.mark.parametrize(
    "unit", [" ", "\n", "-", "+ ", "1", "1e", ".", ":", " :", "[", "a[", "a[b[]", "<", "a", "\\"]
)
@pytest.mark.parametrize("section", ["", "st", "bounds", "binary"])
def test_repetitive_input_does_not_backtrack(unit, section):
    """Quadratic time would take 10^10 steps or more, and exceed the suite's timeout."""
    with pytest.raises(InputError):
        lp.parse_problem(f"max\n{section}\n{unit * 150_000}\n^ ^\nend", "")


def test_cache_collisions_do_not_merge_names(monkeypatch):
    monkeypatch.setattr(tokens, "CHUNK_BYTES", 200)
    monkeypatch.setattr(words, "MAX_SLOT_BITS", 2)
    rng = random.Random(0)
    names = ["x" * length + suffix for length in (1, 7, 15, 23, 24, 40) for suffix in "ab"]
    occurrences = rng.choices(names, k=1000)
    model = lp.parse_model(f"max\n{' + '.join(occurrences)}\nend")
    parsed = [model.variables.names[index] for index in model.objective.linear.variables]
    assert parsed == occurrences
