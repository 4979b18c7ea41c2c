"""Find one-hot constraints that were folded into a cost as penalties P · (Σ x − 1)².

Such a penalty couples all pairs of its variables by 2P, and adds −P to each linear term.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from hopsolve.problems.binary import BinaryProblem
from hopsolve.problems.program import IntegerProgram, Rows

MIN_NEGATIVE_FRACTION = 0.8  # of the linear terms
PENALTY_LEVEL = 0.7  # of a variable's largest coupling
LINEAR_RANGE = (0.2, 3.0)  # of the median −linear term in a group, over its coupling
MIN_GROUP_SIZE = 3
MIN_COVERAGE = 0.5
MAX_GROUPS_PER_VARIABLE = 6
MAX_FAILURES = 10


def may_have_folded_groups(linear: NDArray[Any]) -> bool:
    """A cheap test that rejects nearly every other problem."""
    return len(linear) >= MIN_GROUP_SIZE and float((linear < 0).mean()) >= MIN_NEGATIVE_FRACTION


def has_folded_groups(problem: BinaryProblem) -> bool:
    form = problem.form
    if not (form.couplings.nnz and may_have_folded_groups(problem.sign * form.linear)):
        return False
    return bool(find_folded_groups(problem.to_program()))


def build_conflict_graph(couplings: csr_array[Any, Any]) -> csr_array[Any, Any]:
    """Return the couplings that are at the penalty level of both of their variables."""
    entries = couplings.tocoo()
    levels = PENALTY_LEVEL * couplings.max(axis=1).toarray()
    is_conflict = (entries.data > 0) & (
        entries.data >= np.maximum(levels[entries.row], levels[entries.col])
    )
    ends = entries.row[is_conflict], entries.col[is_conflict]
    return csr_array((entries.data[is_conflict], ends), couplings.shape)


def find_folded_groups(program: IntegerProgram) -> list[NDArray[Any]]:
    """Return cliques of the conflict graph that look like penalties, or nothing if in doubt."""
    if not (program.couplings.nnz and may_have_folded_groups(program.linear)):
        return []
    conflicts = build_conflict_graph(program.couplings)
    neighbours = np.split(conflicts.indices, conflicts.indptr[1:-1])
    memberships: list[list[NDArray[Any]]] = [[] for _ in neighbours]
    groups: list[NDArray[Any]] = []
    failures = 0
    for variable in np.flatnonzero(program.upper == 1).tolist():
        uncovered = set(neighbours[variable].tolist())
        for group in memberships[variable]:
            uncovered.difference_update(group.tolist())
        while uncovered:
            other = min(uncovered)
            common = np.intersect1d(neighbours[variable], neighbours[other], assume_unique=True)
            group = np.append(common, (variable, other))
            uncovered.difference_update(group.tolist())
            ratio = -np.median(program.linear[group]) / conflicts[variable, other]
            if (
                len(group) >= MIN_GROUP_SIZE
                and len(memberships[variable]) < MAX_GROUPS_PER_VARIABLE
                and LINEAR_RANGE[0] <= ratio <= LINEAR_RANGE[1]
                and is_clique(group, neighbours)
                and (program.upper[group] == 1).all()
            ):
                groups.append(group)
                for member in group.tolist():
                    memberships[member].append(group)
            elif (failures := failures + 1) > MAX_FAILURES + len(groups) // 10:
                return []
    is_covered = np.mean([bool(member_groups) for member_groups in memberships]) >= MIN_COVERAGE
    return groups if is_covered and failures <= len(groups) // 10 else []


def is_clique(group: NDArray[Any], neighbours: list[NDArray[Any]]) -> bool:
    members = np.sort(group)
    ends = np.concatenate([neighbours[member] for member in group.tolist()])
    inner_count = (members[np.searchsorted(members, ends).clip(max=len(group) - 1)] == ends).sum()
    return bool(inner_count == len(group) * (len(group) - 1))


def unfold_groups(program: IntegerProgram, groups: list[NDArray[Any]]) -> IntegerProgram:
    """Return the program with each group as a one-hot row, which makes its inner products 0."""
    starts = np.cumsum([0, *map(len, groups)])
    members = np.concatenate(groups)
    matrix = csr_array((np.ones(len(members)), members, starts), (len(groups), program.size))
    matrix.sort_indices()
    ones = np.ones(len(groups))
    inner_couplings = program.couplings.multiply((matrix.T @ matrix) > 0)
    return replace(
        program,
        couplings=csr_array(program.couplings - inner_couplings),
        rows=program.rows.append_rows(Rows.from_matrix(matrix, ones, ones)),
    )
