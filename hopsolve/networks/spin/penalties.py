"""A model's constraints as penalty terms: their weights, and their arrays for the kernels.

Terms stay in factored form, as a running sum per constraint, so they need neither slack variables
nor a coupling for each pair of their variables.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from hopsolve.jit.types import Doubles, Floats, Indices
from hopsolve.networks.spin.graph import SpinGraph, State
from hopsolve.problems.weights import (
    cap_big_m_coefficients,
    derive_constraint_weights,
    reduce_rows,
    tighten_limits,
)

SOFT_WEIGHT_FACTOR = 2.0
SOFT_WEIGHT_EXPONENT = 0.7  # of a constraint's variable count, by which its soft weight is divided
LEARNING_RATE = 0.15
MAX_WEIGHT_RATIO = 1e12  # of a full weight to its soft weight, for float32
MAX_WEIGHT_FACTOR = 1e6
WEIGHT_DECAY = 0.8
MAX_RESIDUAL = 1e9
NO_INDICES = np.zeros(0, np.uint32)
NO_FLOATS = np.zeros(0, np.float32)
NO_DOUBLES = np.zeros(0)


class ConstraintBounds(NamedTuple):
    """The exact constraints on the neurons that are on, listed by neuron and by constraint."""

    starts: Indices  # (neurons + 1,)
    constraints: Indices  # (entries,)
    coefficients: Doubles  # (entries,), in the model's units
    member_starts: Indices  # (constraints + 1,)
    members: Indices  # (entries,): neurons
    member_coefficients: Doubles  # (entries,)
    lower: Doubles  # (constraints,): bounds on the activity, widened by the tolerance
    upper: Doubles  # (constraints,)


class ConstraintArrays(NamedTuple):
    """The constraints for the dynamics. A row unit is the root mean square of its coefficients."""

    starts: Indices  # (neurons + 1,)
    constraints: Indices  # (entries,)
    coefficients: Floats  # (entries,), in row units
    field_factors: Floats  # (neurons,): mean scale / (2 · scale)
    base_residuals: Floats  # (constraints,): activity minus right-hand side with all neurons off
    lower: Floats  # (constraints,): the minimum feasible residual, 0 or −inf
    upper: Floats  # (constraints,): the maximum feasible residual, 0 or inf
    soft_weights: Floats  # (constraints,), in mean scales per squared row unit
    log_weight_ratios: Floats  # (constraints,): log(full weight / soft weight)
    learning_rates: Floats  # (constraints,): of the Lagrange multipliers, per sweep


class NoPenalties:
    """The penalties of a problem without constraints, and the interface of `Penalties`.

    Attributes:
        names: The names of the constraints.
        weights: Their full weights, in cost units per squared violation.
        norms: The norm of each neuron's couplings, with the soft penalty terms expanded.
        bounds: The constraints for local search.
        arrays: The constraints for the dynamics, as of the last call of `update_arrays`.
    """

    def __init__(self, graph: SpinGraph) -> None:
        self.graph = graph
        self.names: tuple[str, ...] = ()
        self.weights = NO_DOUBLES
        self.norms = graph.norms
        self.bounds = ConstraintBounds(
            starts=np.zeros(graph.size + 1, np.uint32),
            constraints=NO_INDICES,
            coefficients=NO_DOUBLES,
            member_starts=NO_INDICES,
            members=NO_INDICES,
            member_coefficients=NO_DOUBLES,
            lower=NO_DOUBLES,
            upper=NO_DOUBLES,
        )
        self.arrays = ConstraintArrays(NO_INDICES, NO_INDICES, *[NO_FLOATS] * 8)

    def update_arrays(self, scales: Doubles) -> None:
        """Rebuild `arrays` from the current weights, for neurons with these `scales`."""

    def compute_violations(self, states: State) -> Doubles:
        """Return (replicas, constraints) violations for (replicas, neurons) `states`."""
        return np.zeros((len(states), 0))

    def adapt_weights(self, violations: Doubles) -> None:
        """Adjust the derived weights after restarts that ended with these `violations`."""


class Penalties(NoPenalties):
    def __init__(self, graph: SpinGraph, user_weights: Mapping[str, float]) -> None:
        super().__init__(graph)
        model = graph.problem
        rows = cap_big_m_coefficients(model.rows)
        self.names = tuple(rows.names)
        self.weights = self.initial_weights = derive_constraint_weights(model, user_weights)
        self.is_derived = np.array([name not in user_weights for name in self.names])
        self.weight_factors = np.ones(len(self.names))
        by_row = rows.matrix[:, graph.variables]
        by_neuron = by_row.tocsc()
        clamped_activities = rows.matrix @ (model.clamps > 0)
        lower, upper = rows.ranges
        tight_rows = tighten_limits(rows)
        self.base_residuals = clamped_activities - tight_rows.limits
        self.max_residuals = tight_rows.upper - tight_rows.limits
        self.bounds = ConstraintBounds(
            starts=by_neuron.indptr.astype(np.uint32),
            constraints=by_neuron.indices.astype(np.uint32),
            coefficients=by_neuron.data,
            member_starts=by_row.indptr.astype(np.uint32),
            members=by_row.indices.astype(np.uint32),
            member_coefficients=by_row.data.copy(),  # `power` below sorts it in place
            lower=lower - clamped_activities - rows.allowances / 2,
            upper=upper - clamped_activities + rows.allowances / 2,
        )
        member_counts = np.maximum(np.diff(by_row.indptr), 1)
        free_rows = rows._replace(matrix=by_row)
        self.row_units = np.sqrt(reduce_rows(free_rows, np.add, by_row.data**2) / member_counts)
        self.row_units[self.row_units == 0] = 1

        # A soft weight is comparable to the objective's field on the constraint's variables.
        degrees = np.diff(graph.couplings.starts)
        neuron_fields = np.maximum(graph.norms, abs(graph.couplings.fields) / np.sqrt(degrees + 1))
        row_fields = reduce_rows(free_rows, np.add, neuron_fields[by_row.indices]) / member_counts
        row_fields[row_fields == 0] = row_fields.max() or 1
        soft_weights = SOFT_WEIGHT_FACTOR * 2 * row_fields / member_counts**SOFT_WEIGHT_EXPONENT
        full_weights = self.weights * self.row_units**2
        self.soft_weights = np.minimum(soft_weights, full_weights)
        has_multiplier = self.is_derived | (soft_weights < full_weights)
        learning_rates = LEARNING_RATE * (1 - 2 / np.maximum(member_counts, 2))
        self.learning_rates = np.where(has_multiplier, learning_rates, 0)
        squares = (self.soft_weights / self.row_units / 2) ** 2 * np.maximum(member_counts - 1, 1)
        self.norms = np.sqrt(graph.norms**2 + squares @ by_row.power(2))

    def update_arrays(self, scales: Doubles) -> None:
        bounds = self.bounds
        mean_scale = scales.mean() if len(scales) else 1.0
        full_weights = self.weights * self.row_units**2
        soft_weights = self.soft_weights * self.weight_factors
        ratios = np.divide(
            full_weights, soft_weights, out=np.ones_like(full_weights), where=full_weights > 0
        )
        doubles = {
            "coefficients": bounds.coefficients / self.row_units[bounds.constraints],
            "field_factors": mean_scale / 2 / scales,
            "base_residuals": (self.base_residuals / self.row_units).clip(
                -MAX_RESIDUAL, MAX_RESIDUAL
            ),
            "lower": np.where(bounds.lower > -np.inf, 0, -np.inf),
            "upper": (self.max_residuals / self.row_units).clip(max=1e30),
            "soft_weights": soft_weights / mean_scale,
            "log_weight_ratios": np.log(np.minimum(ratios, MAX_WEIGHT_RATIO)),
            "learning_rates": self.learning_rates,
        }
        floats = {name: values.astype(np.float32) for name, values in doubles.items()}
        self.arrays = ConstraintArrays(bounds.starts, bounds.constraints, **floats)

    def compute_violations(self, states: State) -> Doubles:
        return self.graph.problem.rows.compute_violations(self.graph.to_bits(states).view(np.int8))

    def adapt_weights(self, violations: Doubles) -> None:
        changes = np.full(len(self.names), WEIGHT_DECAY)
        if violations.any(axis=1).mean() > 0.5:
            violated_fractions = (violations > 0).mean(axis=0)
            changes = np.where(violated_fractions > 0, 2**violated_fractions, changes)
        factors = (self.weight_factors * changes).clip(1, MAX_WEIGHT_FACTOR)
        self.weight_factors = np.where(self.is_derived, factors, 1)
        self.weights = self.initial_weights * self.weight_factors


def create_penalties(graph: SpinGraph, user_weights: Mapping[str, float]) -> NoPenalties:
    return Penalties(graph, user_weights) if graph.problem.rows.names else NoPenalties(graph)
