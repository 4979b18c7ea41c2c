"""Lay a reduced program out as the arrays of the kernel."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array

from hopsolve.jit.simd import LANES
from hopsolve.networks.potts import dynamics
from hopsolve.networks.potts.presolve import find_groups
from hopsolve.problems.program import Indices, IntegerProgram, Values

MAX_COST = 1e4  # in units of the cost scale; float32 must still resolve small costs beside it
FLOAT32_TOLERANCE = 2e-6


def to_floats(values: Any) -> Any:
    return np.ascontiguousarray(values, np.float32)


def to_indices(values: Any) -> Any:
    return np.ascontiguousarray(values, np.uint32)


def to_starts(owners: Indices, count: int) -> Any:
    """Return CSR offsets for items that are sorted by owner."""
    return to_indices(np.append(0, np.bincount(owners, minlength=count).cumsum()))


class Layout:
    """A program's neurons and remaining rows.

    Attributes:
        variable_order: The program's index of each kernel variable.
        row_order: The program's index of each kernel row. Rows that a group holds are left out.
        row_scales: By kernel row, the root mean square of its coefficients in those units.
        row_units: By kernel row, the power of two that it is divided by.
        duals: By kernel row, the initial dual variables in kernel units.
    """

    def __init__(self, program: IntegerProgram, duals: Values, cost_scale: float) -> None:
        self.program = program
        self.cost_scale = cost_scale
        rows = program.rows
        size = program.size
        group_rows, _, is_exact = find_groups(program)
        keys = np.where(group_rows >= 0, group_rows, len(rows) + np.arange(size))
        order = self.variable_order = np.argsort(keys, kind="stable")
        positions = np.argsort(order)
        neuron_keys, self.neuron_of = np.unique(keys[order], return_inverse=True)
        neuron_starts = to_starts(self.neuron_of, len(neuron_keys))
        kinds = np.full(len(neuron_keys), dynamics.SINGLE)
        is_group = neuron_keys < len(rows)
        kinds[is_group] = dynamics.AT_MOST_ONE + is_exact[neuron_keys[is_group]]

        member_counts = np.bincount(group_rows[group_rows >= 0], minlength=len(rows))
        is_held = (member_counts > 0) & (member_counts == np.diff(rows.matrix.indptr))
        ranks = np.where(rows.is_hard, rows.has_fixed_weight, 2)
        kept = np.flatnonzero(~is_held)
        self.row_order = kept[np.argsort(ranks[kept], kind="stable")]
        row_positions = np.full(len(rows), -1)
        row_positions[self.row_order] = np.arange(len(kept))

        self.is_folded = rows.is_plain & ((rows.lower == rows.upper) | (is_held & is_exact))
        couplings = program.couplings[order][:, order].tocoo()
        is_across = self.neuron_of[couplings.row] != self.neuron_of[couplings.col]
        self.network = dynamics.Network(
            neuron_starts=neuron_starts,
            neuron_kinds=to_indices(kinds),
            costs=np.zeros(size, np.float32),
            squares=self.scale_costs(program.squares[order]),
            upper=to_floats(program.upper[order]),
            coupling_starts=to_starts(couplings.row[is_across], size),
            coupling_offsets=to_indices(couplings.col[is_across] * LANES),
            coupling_values=self.scale_costs(couplings.data[is_across]),
            hard_count=int((ranks[kept] < 2).sum()),
            adaptive_count=int((ranks[kept] == 0).sum()),
            **self.build_columns(positions, row_positions, len(neuron_keys)),
        )
        self.set_duals(duals)
        network = self.network
        self.sweep_work = (
            (18.0 + 8.0 * network.has_shared_rows.mean()) * len(network.entry_rows)
            + 5.0 * len(network.product_values)
            + 0.5 * len(network.coupling_values)
            + 35.0 * size
            + 80.0 * len(kinds)
            + 45.0 * len(kept)
            + 200
        )

    def set_duals(self, duals: Values) -> None:
        """Set the initial dual variables, by program row.

        Those of equalities go into the costs, in float64, as they may be far larger than these.
        """
        network = self.network
        self.folded_duals = duals * self.is_folded
        costs = self.program.linear + self.folded_duals @ self.program.rows.matrix
        costs = costs[self.variable_order]
        minima = np.minimum.reduceat(costs, network.neuron_starts[:-1].astype(int))
        costs -= (minima * (network.neuron_kinds == dynamics.EXACTLY_ONE))[self.neuron_of]
        network.costs[:] = self.scale_costs(costs)
        self.duals = (duals - self.folded_duals)[self.row_order] * self.row_units / self.cost_scale

    def to_program_duals(self, kernel_duals: Values) -> Values:
        duals = self.folded_duals.copy()
        duals[self.row_order] += kernel_duals * self.cost_scale / self.row_units
        return duals * self.program.rows.is_hard

    def to_program_order(self, kernel_values: Any) -> Values:
        values = np.empty(len(kernel_values))
        values[self.variable_order] = kernel_values
        return values

    def scale_costs(self, costs: Values) -> Any:
        return to_floats((costs / self.cost_scale).clip(-MAX_COST, MAX_COST))

    def build_columns(
        self, positions: Indices, row_positions: Indices, neuron_count: int
    ) -> dict[str, Any]:
        """Return the fields of the network that describe the rows, by variable."""
        rows = self.program.rows
        size, row_count = self.program.size, len(self.row_order)
        is_kept = row_positions[rows.entry_rows] >= 0
        linear_keys = positions[rows.matrix.indices[is_kept]] * row_count
        linear_keys += row_positions[rows.entry_rows[is_kept]]
        linear_values = rows.matrix.data[is_kept]
        product_rows = np.tile(row_positions[rows.products.rows], 2)
        own = positions[np.append(rows.products.first, rows.products.second)]
        other = positions[np.append(rows.products.second, rows.products.first)]
        product_values = np.tile(rows.products.values, 2)
        keys, entries = np.unique(
            np.append(linear_keys, own * row_count + product_rows), return_inverse=True
        )
        variables, entry_rows = np.divmod(keys, max(row_count, 1))
        product_entries = entries[len(linear_keys) :]
        values = np.bincount(entries[: len(linear_keys)], linear_values, len(keys))
        squares = np.bincount(product_entries, product_values * (own == other) / 2, len(keys))
        is_across = self.neuron_of[own] != self.neuron_of[other]  # a group's products are 0
        products = csr_array(
            (product_values[is_across], (product_entries[is_across], other[is_across])),
            (len(keys), size),
        )

        # Rows are scaled by powers of two, which keeps integer activities exact in float32.
        all_rows = np.append(entry_rows, product_rows)
        all_values = np.append(values, product_values)
        squared_sums = np.bincount(all_rows, all_values**2, row_count)
        counts = np.maximum(np.bincount(all_rows, all_values != 0, row_count), 1)
        norms = np.where(squared_sums > 0, np.sqrt(squared_sums / counts), 1)
        self.row_units = np.exp2(np.round(np.log2(norms)))
        self.row_scales = norms / self.row_units
        is_integral = np.bincount(all_rows, all_values % 1 != 0, row_count) == 0
        entry_units = self.row_units[entry_rows]

        neuron_rows = np.sort(self.neuron_of[variables] * row_count + entry_rows)
        has_shared_rows = np.zeros(neuron_count, bool)
        has_shared_rows[neuron_rows[1:][np.diff(neuron_rows) == 0] // max(row_count, 1)] = True
        has_products = len(product_values) > 0
        return {
            "has_shared_rows": has_shared_rows,
            "column_starts": to_starts(variables, size),
            "entry_rows": to_indices(entry_rows),
            "entry_values": to_floats(values / entry_units),
            "product_starts": to_indices(products.indptr if has_products else []),
            "product_offsets": to_indices(products.indices * LANES),
            "product_values": to_floats(
                products.data / entry_units.repeat(np.diff(products.indptr))
            ),
            "entry_squares": to_floats(squares / entry_units if has_products else []),
            "row_data": self.build_row_data(is_integral, norms),
        }

    def build_row_data(self, is_integral: Any, norms: Values) -> Any:
        rows = self.program.rows
        lower, upper = rows.lower[self.row_order], rows.upper[self.row_order]
        is_rounded = is_integral & rows.is_hard[self.row_order]
        allowed = rows.tolerances[self.row_order]
        lower = np.where(is_rounded, np.ceil(lower - allowed), lower)
        upper = np.where(is_rounded, np.floor(upper + allowed), upper)
        # Activities are kept relative to a limit, where float32 is most precise.
        origins = np.where(np.isfinite(upper), upper, np.where(np.isfinite(lower), lower, 0))
        data = np.zeros((len(lower), dynamics.ROW_FIELD_COUNT))
        data[:, dynamics.LOWER] = lower - origins
        data[:, dynamics.UPPER] = upper - origins
        data[:, dynamics.CONSTANT] = -origins
        tolerances = FLOAT32_TOLERANCE * np.maximum(np.abs(origins), norms) + allowed
        data[:, dynamics.TOLERANCE] = np.where(is_integral, 0.5, tolerances)
        data /= self.row_units[:, None]
        data[:, dynamics.WEIGHT_UNIT] = 1 / self.row_scales
        return to_floats(data.clip(-1e30, 1e30).ravel())
