"""Write a problem over binary or integer variables in the part of LP format that solvers share."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import batched, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, diags_array, hstack

from hopsolve.formats.lp.sections import SectionKind
from hopsolve.problems.binary import BinaryProblem
from hopsolve.problems.labels import Label
from hopsolve.problems.model import QuadraticModel

INVALID_CHARACTERS = re.compile(r"[^A-Za-z0-9_.(),#]+")
# Readers take these for the start of a number, or for a keyword.
RESERVED_NAME = re.compile(
    r"[^A-Za-z_].*|inf.*|nan.*|e\d.*|end|free|subject|such|lazy|user|semi|"
    + "|".join(kind.value for kind in SectionKind),
    re.IGNORECASE,
)
MAX_NAME_LENGTH = 200  # CPLEX's limit is 255
MAX_LINE_LENGTH = 500  # CPLEX's limit is 560

type Matrix = csr_array[Any, Any]


class Polynomials(NamedTuple):
    """Polynomial i is `constants[i]` plus row i of `matrix` times the variables, then products."""

    matrix: Matrix  # (count, variable_count + product_count)
    factors: NDArray[Any]  # (2, product_count)
    constants: NDArray[Any]  # (count,)


class NameTable:
    """Hands out unique, valid names."""

    def __init__(self, reserved: Iterable[str] = ()) -> None:
        self.counts = dict.fromkeys(reserved, 1)

    def add_name(self, text: str) -> str:
        name = stem = text
        while name in self.counts:
            self.counts[stem] += 1
            name = f"{stem}#{self.counts[stem]}"
        self.counts[name] = 1
        return name

    def add_labels(self, labels: Sequence[Label]) -> list[str]:
        """A label that is a valid name keeps it."""
        names = list(map(convert_label, labels))
        is_changed = [name != label for name, label in zip(names, labels, strict=True)]
        for index in np.argsort(is_changed, kind="stable").tolist():
            names[index] = self.add_name(names[index])
        return names


def convert_label(label: Label) -> str:
    if isinstance(label, tuple):
        text = f"x({','.join(map(str, label))})"
    else:
        text = label if isinstance(label, str) else f"x{label}"
    name = INVALID_CHARACTERS.sub("_", text.replace("[", "(").replace("]", ")"))[:MAX_NAME_LENGTH]
    return f"_{name}" if not name or RESERVED_NAME.fullmatch(name) else name


def format_number(value: float) -> str:
    return repr(value).removesuffix(".0")


def format_term(coefficient: float, monomial: str) -> str:
    return f"{'-' if coefficient < 0 else '+'} {format_number(abs(coefficient))} {monomial}"


def wrap_words(words: Sequence[str]) -> str:
    words_per_line = max(1, min(10, MAX_LINE_LENGTH // (1 + max(map(len, words)))))
    return "\n".join(f" {' '.join(line)}" for line in batched(words, words_per_line, strict=False))


def substitute_spins(polynomials: Polynomials, is_spin: NDArray[np.bool_]) -> Polynomials:
    """Rewrite the polynomials with 2x − 1 for each spin."""
    if not is_spin.any():
        return polynomials
    matrix, factors, constants = polynomials
    size = len(is_spin)
    first, second = factors
    scales = np.where(is_spin, 2.0, 1.0)
    shifts = np.where(is_spin, -1.0, 0.0)
    products = matrix[:, size:]
    cross_values = np.r_[scales[first] * shifts[second], shifts[first] * scales[second]]
    cross_terms = csr_array(
        (cross_values, (np.tile(np.arange(len(first)), 2), factors.ravel())), (len(first), size)
    )
    parts = [
        matrix[:, :size] @ diags_array(scales) + products @ cross_terms,
        products @ diags_array(scales[first] * scales[second]),
    ]
    shift = matrix @ np.r_[shifts, shifts[first] * shifts[second]]
    return Polynomials(csr_array(hstack(parts, "csr")), factors, constants + shift)


def build_objective(problem: BinaryProblem) -> Polynomials:
    is_model = isinstance(problem, QuadraticModel)
    form = problem.form if is_model else problem.to_binary_costs()
    sign = 1 if is_model else problem.sign
    rows, columns, values = form.pairs
    objective = Polynomials(
        csr_array(sign * np.r_[form.linear, values][None, :]),
        np.array([rows, columns]),
        np.array([sign * form.offset]),
    )
    return substitute_spins(objective, problem.domains.is_spin & is_model)


def list_monomials(names: Sequence[str], factors: NDArray[Any]) -> list[str]:
    pairs = zip(*factors.tolist(), strict=True)
    return [*names, *(f"{names[i]}^2" if i == j else f"{names[i]} * {names[j]}" for i, j in pairs)]


def format_model(problem: BinaryProblem) -> tuple[str, dict[str, Label]]:
    """Return the text of the file, and the label of each variable by its name there."""
    name_table = NameTable()
    names = name_table.add_labels(problem.labels)
    penalty_terms: list[tuple[str, float, float]] = []
    row_lines = list(iterate_rows(problem, names, name_table, penalty_terms))

    objective = build_objective(problem)
    coefficients = objective.matrix.toarray()[0].tolist()
    monomials = list_monomials(names, objective.factors)
    # Every variable is listed, in order, so that a reader numbers them as `problem` does.
    words = ["objective:", *map(format_term, coefficients, names, strict=False)]
    pairs = list(zip(coefficients, monomials, strict=True))[len(names) :]
    for name, penalty, square_penalty in penalty_terms:
        words.append(format_term(problem.sign * penalty, name))
        pairs.append((problem.sign * square_penalty, f"{name}^2"))
    if products := [format_term(2 * value, monomial) for value, monomial in pairs if value]:
        words += ["+ [", *products, "] / 2"]
    if constant := objective.constants[0].item():  # SCIP takes it only as the last term
        words.append(format_term(constant, "").rstrip())

    lines = [problem.sense.capitalize(), wrap_words(words), "Subject To", *row_lines]
    lines += iterate_declarations(problem, names)
    return "\n".join([*lines, "End", ""]), dict(zip(names, problem.labels, strict=True))


def iterate_rows(
    problem: BinaryProblem,
    names: Sequence[str],
    name_table: NameTable,
    penalty_terms: list[tuple[str, float, float]],
) -> Iterator[str]:
    """Yield a row per equation or finite limit, as not every reader takes a range.

    A soft row gets a continuous variable for its violation. Its name and its linear and square
    penalty are appended to `penalty_terms`.
    """
    rows = problem.rows
    matrix, factors, constants = substitute_spins(
        Polynomials(rows.monomial_matrix, rows.factors, np.zeros(len(rows.names))),
        problem.domains.is_spin,
    )
    monomials = list_monomials(names, factors)
    row_name_table = NameTable(["objective"])
    limits = zip((rows.lower - constants).tolist(), (rows.upper - constants).tolist(), strict=True)
    spans = pairwise(matrix.indptr.tolist())
    for row, (row_name, (lower, upper), (start, end)) in enumerate(
        zip(row_name_table.add_labels(rows.names), limits, spans, strict=True)
    ):
        linear: list[str] = []
        products: list[str] = []
        columns = matrix.indices[start:end].tolist()
        for column, value in zip(columns, matrix.data[start:end].tolist(), strict=True):
            (linear if column < len(names) else products).append(
                format_term(value, monomials[column])
            )
        penalties = (float(rows.penalties[row]), float(rows.square_penalties[row]))
        sides = [("_lower", ">=", lower), ("_upper", "<=", upper)]
        sides = [side for side in sides if math.isfinite(side[2])]
        if lower == upper and not any(penalties):
            sides = [("", "=", lower)]
        for suffix, relation, limit in sides:
            name = row_name_table.add_name(row_name + suffix) if len(sides) > 1 else row_name
            words = [f"{name}:", *(linear or [format_term(0, names[0])])]
            if any(penalties):
                violation = name_table.add_name(f"{name}_violation")
                penalty_terms.append((violation, *penalties))
                words.append(format_term(1 if relation == ">=" else -1, violation))
            if products:
                words += ["+ [", *products, "]"]
            yield wrap_words([*words, f"{relation} {format_number(limit)}"])


def iterate_declarations(problem: BinaryProblem, names: Sequence[str]) -> Iterator[str]:
    lower, upper, is_spin = problem.clamped_domains
    lower, upper = (np.where(is_spin, bounds > 0, bounds) for bounds in (lower, upper))
    is_binary = (lower == 0) & (upper == 1)
    name_array = np.array(names, object)
    if not is_binary.all():
        yield "Bounds"
        for index in np.flatnonzero(~is_binary).tolist():
            yield f" {lower[index]} <= {names[index]} <= {upper[index]}"
        yield from ("Generals", wrap_words(name_array[~is_binary].tolist()))
    if is_binary.any():
        yield from ("Binaries", wrap_words(name_array[is_binary].tolist()))
