"""Identify a problem by its mathematical content, whatever its file name, format and labels."""

import hashlib
from collections.abc import Sequence
from functools import singledispatch
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hopsolve.problems.base import Problem
from hopsolve.problems.binary import BinaryProblem, MaxCut
from hopsolve.problems.model import QuadraticModel
from hopsolve.problems.qap import QAP
from hopsolve.problems.strokes import Strokes
from hopsolve.problems.tsp import TSP

MAX_EXPANDED_CITIES = 2000  # larger tours are hashed by their coordinates, in linear time


class ProblemContent(NamedTuple):
    """What defines a problem besides its size and sense."""

    header: str  # the properties that a benchmark library publishes for each instance
    arrays: Sequence[ArrayLike]  # every number that an objective or a constraint depends on
    formula: str = ""  # how `arrays` define the objective, if the problem kind has several ways


@singledispatch
def extract_content(problem: Problem) -> ProblemContent:
    """Return the content of `problem` in a canonical form."""
    raise NotImplementedError(f"extract_content is not registered for {type(problem).__name__}")


@extract_content.register
def extract_tour_content(problem: TSP) -> ProblemContent:
    header = f"tsp {problem.metric or ('directed' if problem.directed else 'symmetric')}"
    endpoints = [-1 if city is None else city for city in (problem.start, problem.end)]
    route: list[ArrayLike] = [endpoints if problem.open else []]
    route += [problem.fixed_edges, problem.forbidden_edges]
    if any(map(np.size, route)):
        header += " with route constraints"
    if problem.points is not None and problem.size > MAX_EXPANDED_CITIES:
        content = ProblemContent(header, [problem.points, *route], formula=str(problem.metric))
    else:
        content = ProblemContent(header, [problem.distance_matrix(), *route])
    return add_prize_content(content, problem)


def add_prize_content(content: ProblemContent, problem: TSP) -> ProblemContent:
    if problem.prizes is None:
        return content
    limits = [] if problem.max_length is None else [problem.max_length]
    arrays = [*content.arrays, problem.prizes, problem.required_cities, limits]
    return content._replace(header=f"{content.header} with prizes", arrays=arrays)


@extract_content.register
def extract_stroke_content(problem: Strokes) -> ProblemContent:
    ends = [-1 if city is None else city for city in (problem.start, problem.end)]
    route: list[ArrayLike] = [
        ends if problem.open else [],
        problem.fixed_edges,
        problem.forbidden_edges,
    ]
    header = f"strokes {problem.metric} {'directed' if problem.directed else 'reversible'}"
    return add_prize_content(ProblemContent(header, [problem.coordinate_rows, *route]), problem)


@extract_content.register
def extract_assignment_content(problem: QAP) -> ProblemContent:
    return ProblemContent("qap", [problem.flow, problem.distance, problem.linear, problem.fixed])


@extract_content.register
def extract_binary_content(problem: BinaryProblem) -> ProblemContent:
    form = problem.form
    return ProblemContent(problem.kind, [form.linear, *form.pairs, form.offset, problem.clamps])


@extract_content.register
def extract_cut_content(problem: MaxCut) -> ProblemContent:
    weights = problem.form.couplings.data
    header = f"max_cut {len(weights)} edges"
    if (weights < 0).any():
        header += " signed"
    if (np.abs(weights) != 1).any():
        header += " weighted"
    return extract_binary_content(problem)._replace(header=header)


@extract_content.register
def extract_model_content(problem: QuadraticModel) -> ProblemContent:
    """Order the variables by label, because their order in an LP file depends on its writer."""
    order = np.argsort([str(label) for label in problem.labels], kind="stable")
    form = problem.form
    couplings = (form.couplings + form.couplings.T).tocsr()[order][:, order]
    arrays: list[ArrayLike] = [form.linear[order], form.offset, problem.clamps[order]]
    arrays += problem.rows.ranges
    for matrix in (couplings, problem.rows.matrix[:, order]):
        matrix.sort_indices()
        arrays += [matrix.indptr, matrix.indices, matrix.data]
    if not problem.is_plain_binary:
        rows = problem.rows
        products = rows.products
        factors = np.sort(order.argsort()[[products.first, products.second]], axis=0)
        table = np.array([products.values, *factors, products.rows])
        arrays += [table[:, np.lexsort(table)], rows.penalties, rows.square_penalties]
        arrays += problem.clamped_domains.select_variables(order)
    return ProblemContent(problem.kind, arrays)


def compute_fingerprint(problem: Problem) -> str:
    """Return 16 hexadecimal digits of a hash over the kind, the sense and the content."""
    content = extract_content(problem)
    digest = hashlib.sha256(f"{problem.kind} {problem.sense} {content.formula}".encode())
    for array in content.arrays:
        values = np.asarray(array, np.float64) + 0.0  # adding 0 turns -0 into 0
        digest.update(str(values.shape).encode())
        digest.update(values.astype("<f8", copy=False).tobytes())
    return digest.hexdigest()[:16]
