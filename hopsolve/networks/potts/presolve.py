"""Reduce a program: propagate bounds, drop fixed variables and redundant rows, and find groups."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from hopsolve.jit.decorators import kernel
from hopsolve.jit.types import Doubles, Flags
from hopsolve.problems.program import Indices, IntegerProgram, Rows, Values

MAX_PROPAGATION_ROUNDS = 30
TOLERANCE = 1e-9  # relative, for the rounding of fractional sums

type Longs = NDArray[np.int64]


class Reduction(NamedTuple):
    """A program whose variables all have the lower bound 0, and the way back to its parent.

    Attributes:
        base: (parent variables,) the values where the reduced variables are 0.
        free: (variables,) each variable's index in the parent.
        row_indices: (rows,) each row's index in the parent.
    """

    program: IntegerProgram
    base: Values
    free: Indices
    row_indices: Indices

    def expand_solution(self, x: Values) -> Values:
        values = self.base.copy()
        values[self.free] += x
        return values

    def project_solution(self, values: Values) -> Values:
        return (values - self.base)[self.free].clip(0, self.program.upper)


@kernel
def propagate_bounds(
    starts: Longs,
    indices: Longs,
    values: Doubles,
    row_bounds: tuple[Doubles, Doubles, Doubles],
    is_plain: Flags,
    lower: Doubles,
    upper: Doubles,
    is_redundant: Flags,
) -> bool:
    """Tighten `lower` and `upper` by each plain row's activity bounds. False means infeasible."""
    row_lower, row_upper, tolerances = row_bounds
    for _ in range(MAX_PROPAGATION_ROUNDS):
        has_changed = False
        for row in range(len(is_plain)):
            if is_redundant[row] or not is_plain[row]:
                continue
            min_activity = max_activity = magnitude = 0.0
            is_integral = True
            for entry in range(starts[row], starts[row + 1]):
                at_lower = values[entry] * lower[indices[entry]]
                at_upper = values[entry] * upper[indices[entry]]
                min_activity += min(at_lower, at_upper)
                max_activity += max(at_lower, at_upper)
                magnitude += max(abs(at_lower), abs(at_upper))
                is_integral &= values[entry] == np.floor(values[entry])
            if min_activity >= row_lower[row] and max_activity <= row_upper[row]:
                is_redundant[row] = True
                continue
            is_exact = is_integral and magnitude < 2**53
            tolerance = tolerances[row] + (0 if is_exact else TOLERANCE * magnitude)
            room_above = row_upper[row] - min_activity + tolerance
            room_below = max_activity - row_lower[row] + tolerance
            if room_above < 0 or room_below < 0:
                return False
            for entry in range(starts[row], starts[row + 1]):
                variable, value = indices[entry], values[entry]
                if value == 0:
                    continue
                # Rounded up, so that a quotient that is an integer is never floored to less.
                scale = (1 + 1e-15) / abs(value)
                max_rise = np.floor((room_above if value > 0 else room_below) * scale)
                max_fall = np.floor((room_below if value > 0 else room_above) * scale)
                if min(max_rise, max_fall) < upper[variable] - lower[variable]:
                    new_upper = min(upper[variable], lower[variable] + max_rise)
                    lower[variable] = max(lower[variable], upper[variable] - max_fall)
                    upper[variable] = new_upper
                    if lower[variable] > new_upper:
                        return False
                    has_changed = True
        if not has_changed:
            break
    return True


def fold_binary_squares(program: IntegerProgram) -> IntegerProgram:
    """Replace x² by x for the variables from 0 to 1, which groups require."""
    is_binary = program.upper == 1
    rows = program.rows
    products = rows.products
    is_folded = (products.first == products.second) & is_binary[products.first]
    if is_folded.any():
        folded = products.select_terms(is_folded)
        matrix = rows.matrix + csr_array(
            (folded.values, (folded.rows, folded.first)), rows.matrix.shape
        )
        rows = replace(rows, matrix=matrix, products=products.select_terms(~is_folded))
    return replace(
        program,
        linear=program.linear + program.squares * is_binary,
        squares=program.squares * ~is_binary,
        rows=rows,
    )


def reduce_program(program: IntegerProgram, lower: Values, upper: Values) -> Reduction | None:
    """Presolve `program` within the given bounds. Return None if that shows it to be infeasible."""
    rows = program.rows
    lower = lower.copy()
    upper = upper.copy()
    is_redundant = np.zeros(len(rows), bool)
    matrix = rows.matrix
    arrays = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64), matrix.data.copy()
    row_bounds = rows.lower.copy(), rows.upper.copy(), rows.tolerances.copy()
    if not propagate_bounds(*arrays, row_bounds, rows.is_plain, lower, upper, is_redundant):
        return None
    free = np.flatnonzero(lower < upper)
    bounded = replace(program, lower=lower, upper=upper, rows=rows.select_rows(~is_redundant))
    reduced = fold_binary_squares(bounded.substitute_variables(lower, free))
    # A plain row with no entries left has passed the test above, within its tolerance.
    is_kept = (np.diff(reduced.rows.matrix.indptr) > 0) | ~bounded.rows.is_plain
    if not is_kept.all():
        reduced = replace(reduced, rows=reduced.rows.select_rows(is_kept))
    return Reduction(reduced, lower, free, np.flatnonzero(~is_redundant)[is_kept])


def find_packing_rows(program: IntegerProgram) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Return which rows allow at most one of their binary variables, and which need exactly one."""
    rows: Rows = program.rows
    matrix = rows.matrix
    lengths = np.diff(matrix.indptr)
    means = rows.sum_entries(matrix.data) / np.maximum(lengths, 1)
    is_irregular = ~np.isclose(matrix.data, means[rows.entry_rows], rtol=1e-12, atol=0)
    is_irregular |= program.upper[matrix.indices] != 1
    is_uniform = (
        rows.is_plain & (lengths > 1) & (rows.sum_entries(is_irregular) == 0) & (means != 0)
    )
    ends = np.sort(np.array([rows.lower, rows.upper]) / np.where(is_uniform, means, 1), axis=0)
    slack = TOLERANCE + rows.tolerances / np.abs(np.where(is_uniform, means, 1))
    is_packing = is_uniform & (np.floor(ends[1] + slack) == 1)
    return is_packing, is_packing & (ends[0] > slack)


@kernel
def assign_groups(
    starts: Longs, indices: Longs, candidates: Longs, is_exact: Flags, group_rows: Longs
) -> None:
    """Set `group_rows[variable]` from −1 to the first candidate row that can be its group.

    An exactly-one row needs all of its variables. Of an at-most-one row any two or more will do.
    """
    for row in candidates:
        free_count = 0
        for entry in range(starts[row], starts[row + 1]):
            free_count += group_rows[indices[entry]] < 0
        if free_count == starts[row + 1] - starts[row] or (free_count > 1 and not is_exact[row]):
            for entry in range(starts[row], starts[row + 1]):
                if group_rows[indices[entry]] < 0:
                    group_rows[indices[entry]] = row


def find_groups(program: IntegerProgram) -> tuple[Longs, NDArray[np.bool_], NDArray[np.bool_]]:
    """Choose disjoint packing rows as groups.

    Returns:
        Each variable's group row, or −1; which rows are packing rows; which need exactly one.
    """
    is_packing, is_exact = find_packing_rows(program)
    matrix = program.rows.matrix
    candidates = np.flatnonzero(is_packing)
    lengths = np.diff(matrix.indptr)[candidates]
    # The model's own order keeps a family of rows together, such as one row per job.
    order = np.lexsort((np.where(is_exact[candidates], 0, -lengths), ~is_exact[candidates]))
    group_rows = np.full(program.size, -1)
    arrays = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64)
    assign_groups(*arrays, candidates[order], is_exact, group_rows)
    return group_rows, is_packing, is_exact
