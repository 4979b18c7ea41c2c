"""Problems whose variables take two values: QUBO, Ising and Max-Cut."""

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hopsolve.common.arrays import make_read_only, to_numeric_array
from hopsolve.common.errors import InputError, quote_value
from hopsolve.common.validation import check_choice, check_number
from hopsolve.problems.base import SENSES, Problem, Sense, Solution
from hopsolve.problems.constraints import to_constraint_arrays
from hopsolve.problems.domains import MAX_BOUND, Domains
from hopsolve.problems.labels import Label, LabelIndex
from hopsolve.problems.program import IntegerProgram, Values
from hopsolve.problems.program_builder import build_program
from hopsolve.problems.quadratic import Quadratic
from hopsolve.problems.rows import ConstraintRows
from hopsolve.problems.summation import sum_accurately
from hopsolve.problems.tables import MAX_MAGNITUDE
from hopsolve.problems.term_sources import (
    is_graph,
    read_graph_terms,
    read_objective_terms,
    read_pair_terms,
)
from hopsolve.problems.terms import MAX_INTEGER_TOTAL, Terms, concatenate_terms

Clamps = Mapping[Any, int]


def is_small_number(value: Any) -> bool:
    is_number = isinstance(value, Real | np.bool_)
    return is_number and bool(-MAX_BOUND <= value <= MAX_BOUND)


class BinaryProblem(Problem):
    """The base class of QUBO, Ising, MaxCut and QuadraticModel.

    Attributes:
        values: The lower and the upper value of a variable, unless `domains` has others.
        form: The coefficients of the objective.
        clamps: Per variable: 1 if clamped to a positive value, -1 to another value, 0 if free.
        clamp_values: Per variable: its value, if it is clamped.
    """

    item_noun = "variables"
    conditions = "a clamp or a constraint"
    values: ClassVar[tuple[int, int]] = (0, 1)
    form: Quadratic
    clamps: NDArray[np.int8]
    clamp_values: NDArray[np.int32]

    def _set_objective(
        self,
        terms: Terms,
        labels: Sequence[Label],
        *,
        offset: float,
        sense: Sense,
        name: str,
        clamped: Clamps | None,
        squares: Terms | None = None,
    ) -> None:
        is_integral = isinstance(offset, int | np.integer) and terms.values.dtype.kind == "i"
        max_offset = MAX_INTEGER_TOTAL if is_integral else MAX_MAGNITUDE
        check_number("offset", offset, minimum=-max_offset, maximum=max_offset)
        check_choice("sense", sense, SENSES)
        vars(self).update(
            form=Quadratic.from_terms(terms, len(labels), 0 if offset is None else offset, squares),
            labels=labels,
            sense=sense,
            name=name,
            clamps=np.zeros(len(labels), np.int8),
            clamp_values=np.zeros(len(labels), np.int32),
        )
        duplicate = self.with_clamped(clamped or {})
        vars(self).update(clamps=duplicate.clamps, clamp_values=duplicate.clamp_values)

    @property
    def domains(self) -> Domains:
        """The values that each variable can take, whatever the clamps."""
        return Domains.from_values(self.values, self.size)

    @property
    def clamped_domains(self) -> Domains:
        """`domains`, in which both bounds of a clamped variable are its value."""
        lower, upper, is_spin = self.domains
        is_free = self.clamps == 0
        values = self.clamp_values
        return Domains(np.where(is_free, lower, values), np.where(is_free, upper, values), is_spin)

    @cached_property
    def rows(self) -> ConstraintRows:
        """The constraints, of which only a QuadraticModel has any."""
        return ConstraintRows.from_arrays(to_constraint_arrays({}, ()), self.domains, self.labels)

    @property
    def is_plain_binary(self) -> bool:
        """Whether every variable takes `values`, and every constraint is hard and linear."""
        return True

    def with_clamped(self, clamped: Clamps) -> Self:
        """Return a copy in which further variables are fixed.

        Args:
            clamped: A mapping from labels to values.

        Raises:
            InputError: A label is unknown, or a value is outside its variable's domain.
        """
        if not isinstance(clamped, Mapping):
            raise InputError("must map variables to their values", "clamped")
        label_index = LabelIndex(self.labels, "variable")
        indices = np.array([label_index.get_index(label, "clamped") for label in clamped], np.intp)
        values = list(clamped.values())
        numbers = np.array([value if is_small_number(value) else np.nan for value in values], float)
        is_invalid = self.domains.select_variables(indices).find_invalid_values(numbers)
        if is_invalid.any():
            first = int(is_invalid.argmax())
            raise self.create_value_error(indices[first], values[first], "clamped")
        clamps = self.clamps.copy()
        clamps[indices] = np.where(numbers > 0, 1, -1)
        clamp_values = self.clamp_values.copy()
        clamp_values[indices] = numbers
        return self._replace_attributes(
            clamps=make_read_only(clamps), clamp_values=make_read_only(clamp_values)
        )

    def create_value_error(self, index: int, value: object, parameter: str) -> InputError:
        return InputError(
            f"{quote_value(self.labels[index])} must be {self.domains.describe_domain(index)}, "
            f"not {quote_value(value)}",
            parameter,
        )

    @property
    def is_integral(self) -> bool:
        return self.form.linear.dtype.kind == "i"

    def to_state(self, solution: ArrayLike) -> NDArray[np.int64]:
        """Validate a solution, by index or by label, and return it as an array."""
        state = to_numeric_array(self.to_indices(solution), "solution")
        if state.shape != (self.size,):
            raise InputError(f"has {state.size} values for {self.size} variables", "solution")
        is_invalid = self.domains.find_invalid_values(state)
        if is_invalid.any():
            index = int(is_invalid.argmax())
            raise self.create_value_error(index, state[index].item(), "solution")
        return state.astype(np.int64, copy=False)

    def to_indices(self, solution: Any) -> ArrayLike:
        if not isinstance(solution, Mapping):
            return solution
        try:
            return [solution[label] for label in self.labels]
        except KeyError as error:
            raise InputError(f"has no value for {error}", "solution") from None

    def is_feasible(self, state: NDArray[np.int64]) -> bool:
        return not (self.clamps.any() and ((state != self.clamp_values) & (self.clamps != 0)).any())

    def objective(self, solution: ArrayLike) -> float:
        """Evaluate a solution.

        Args:
            solution: A value per variable, as a sequence or as a mapping by label.

        Returns:
            The objective, an exact int if `is_integral`. If the solution violates a clamp or a
            constraint, inf (-inf when maximising).

        Raises:
            InputError: A value is missing or is outside its variable's domain.
        """
        state = self.to_state(solution)
        return self.evaluate_state(state) if self.is_feasible(state) else self.sign * math.inf

    def evaluate_state(self, state: Solution) -> float:
        """Return the objective of a validated state, whether or not it is feasible."""
        return self.form.evaluate_state(state)

    def to_labels(self, solution: Sequence[int]) -> dict[Label, int]:
        return dict(zip(self.labels, solution, strict=True))

    def decode_bits(self, is_upper: NDArray[np.bool_]) -> Solution:
        """Return the solution in which the variables of `is_upper` take their upper value."""
        bits = is_upper.view(np.int8)
        return self.canonicalize_solution(bits if self.values[0] == 0 else 2 * bits - 1)

    def to_program(self) -> IntegerProgram:
        """Return the cost and the constraints in arrays, in which a spin is 0 for -1, or 1."""
        return build_program(self.to_cost_form(), self.rows, self.clamped_domains)

    def to_program_values(self, solution: Solution) -> Values:
        """Convert a solution to the values of the variables of `to_program()`."""
        return np.where(self.domains.is_spin, solution > 0, solution).astype(np.float64)

    def from_program_values(self, values: Values) -> Solution:
        """Convert the values of the variables of `to_program()` to a canonical solution."""
        integers = np.rint(values).astype(np.int64)
        return self.canonicalize_solution(
            np.where(self.domains.is_spin, 2 * integers - 1, integers)
        )

    def to_cost_form(self) -> Quadratic:
        """Return the cost without soft constraints, as a function of the variables' own values."""
        return self.form.scale_by(self.sign)

    def to_binary_costs(self) -> Quadratic:
        """Return the cost as a function of variables that are 0 or 1. Needs `is_plain_binary`."""
        return self.to_cost_form()

    def to_spin_costs(self) -> Quadratic:
        """Return the cost as a function of variables that are -1 or 1."""
        return self.to_binary_costs().substitute_variables(0.5, 0.5)

    def compute_trivial_bound(self) -> float:
        offset = np.array([self.sign * self.form.offset])
        form = self.form.scale_by(self.sign)
        costs = (form.linear, form.couplings.data)
        minima = (-abs(cost) if self.values[0] else np.minimum(cost, 0) for cost in costs)
        return sum_accurately(offset, *minima)


class QUBO(BinaryProblem):
    """Minimise xᵀQx + offset, where each x is 0 or 1.

    Args:
        q: A square array, scipy sparse matrix or DataFrame, a dict from pairs of labels, or a
            networkx graph. Both triangles count, and the diagonal holds the linear terms.
        offset: The constant term.
        sense: "minimize" or "maximize".
        labels: The variables, in order. By default, those that `q` names, or its row indices.
        name: The instance's name.
        clamped: A mapping from labels to fixed values.

    Raises:
        InputError: `q` is not square, a coefficient is not finite, or a label is unknown.
    """

    kind = "qubo"

    def __init__(
        self,
        q: Any,
        offset: float = 0,
        *,
        sense: Sense = "minimize",
        labels: Iterable[Label] | None = None,
        name: str = "",
        clamped: Clamps | None = None,
    ) -> None:
        terms, labels = read_pair_terms(q, labels, "q")
        self._set_objective(terms, labels, offset=offset, sense=sense, name=name, clamped=clamped)

    @classmethod
    def from_graph(
        cls, graph: Any, *, weight: str | None = "weight", bias: str = "bias", **options: Any
    ) -> Self:
        """Build a QUBO from a networkx graph.

        Args:
            graph: The graph, whose nodes are the variables.
            weight: The edge attribute that holds a coupling; None counts each edge as 1.
            bias: The node attribute that holds a linear term; 0 where it is missing.
            **options: `offset`, `sense`, `name` and `clamped`, as for the constructor.
        """
        linear, pairs, labels = read_graph_terms(graph, weight, bias)
        return cls(concatenate_terms(linear, pairs), labels=labels, **options)


class Ising(BinaryProblem):
    """Minimise Σ h s + Σ_{i<j} J s s + offset, where each spin s is -1 or 1.

    Args:
        h: The fields: a vector, a dict or Series by label, or None.
        J: The couplings, in any form that `QUBO` accepts. In a matrix each pair counts once, so
            it must be symmetric or triangular. In a dict every entry counts.
        offset: The constant term.
        sense: "minimize" or "maximize".
        labels: The variables, in order. By default, those that `h` and `J` name, or indices.
        name: The instance's name.
        clamped: A mapping from labels to fixed spins.

    Raises:
        InputError: `J` is asymmetric or has a nonzero diagonal, a coefficient is not finite, or a
            label is unknown.
    """

    kind = "ising"
    values = (-1, 1)

    def __init__(
        self,
        h: Any,
        J: Any,
        offset: float = 0,
        *,
        sense: Sense = "minimize",
        labels: Iterable[Label] | None = None,
        name: str = "",
        clamped: Clamps | None = None,
    ) -> None:
        linear, pairs, labels = read_objective_terms(h, J, labels, ("h", "J"), count_once=True)
        self_coupled = pairs.rows[(pairs.rows == pairs.columns) & (pairs.values != 0)]
        if len(self_coupled):
            raise InputError(
                f"{quote_value(labels[self_coupled[0]])} is coupled to itself. Put a field in h, "
                "or a constant in the offset",
                "J",
            )
        terms = concatenate_terms(linear, pairs)
        self._set_objective(terms, labels, offset=offset, sense=sense, name=name, clamped=clamped)

    @classmethod
    def from_graph(
        cls, graph: Any, *, weight: str | None = "weight", bias: str = "bias", **options: Any
    ) -> Self:
        """Build an Ising model from a networkx graph.

        Args:
            graph: The graph, whose nodes are the spins.
            weight: The edge attribute that holds J; None counts each edge as 1.
            bias: The node attribute that holds h; 0 where it is missing.
            **options: `offset`, `sense`, `name` and `clamped`, as for the constructor.
        """
        linear, pairs, labels = read_graph_terms(graph, weight, bias)
        return cls(linear, pairs, labels=labels, **options)

    def to_binary_costs(self) -> Quadratic:
        return self.to_spin_costs().substitute_variables(2, -1)

    def to_spin_costs(self) -> Quadratic:
        return self.form.scale_by(self.sign)


class MaxCut(BinaryProblem):
    """Assign each node to side 0 or 1, to maximise the weight of the edges between the sides.

    Args:
        weights: The edge weights, in any form that `Ising` accepts for J. Loops are ignored.
        labels: The nodes, in order. By default, those that `weights` names, or its row indices.
        name: The instance's name.
        clamped: A mapping from labels to fixed sides.

    Raises:
        InputError: A matrix is asymmetric, a weight is not finite, or a label is unknown.
    """

    kind = "max_cut"
    item_noun = "nodes"

    def __init__(
        self,
        weights: Any,
        *,
        labels: Iterable[Label] | None = None,
        name: str = "",
        clamped: Clamps | None = None,
    ) -> None:
        edges, nodes = read_pair_terms(weights, labels, "weights", count_once=True)
        edges = edges.select_terms(edges.rows != edges.columns)
        self._set_objective(edges, nodes, offset=0, sense="maximize", name=name, clamped=clamped)

    @classmethod
    def from_graph(cls, graph: Any, *, weight: str | None = "weight", **options: Any) -> Self:
        """Build a Max-Cut problem from a graph.

        Args:
            graph: A networkx graph or a scipy sparse matrix.
            weight: The edge attribute that holds the weight; None counts each edge as 1.
            **options: `name` and `clamped`, as for the constructor.
        """
        if not is_graph(graph):
            return cls(graph, **options)
        _, edges, labels = read_graph_terms(graph, weight, None)
        return cls(edges, labels=labels, **options)

    def evaluate_state(self, state: Solution) -> float:
        weights = self.form.couplings
        cut_weight = np.where(state, weights @ (1 - state), weights @ state).sum().item()
        if self.form.is_sum_accurate(cut_weight):
            return cut_weight
        row_sides, column_sides = self.form.gather_pair_states(state)
        return sum_accurately(weights.data[row_sides != column_sides])

    def canonicalize_solution(self, solution: Solution) -> Solution:
        """Put the first node on side 0, unless a clamp distinguishes the sides."""
        return 1 - solution if solution[:1].any() and not self.clamps.any() else solution

    def to_cost_form(self) -> Quadratic:
        return Quadratic(-self.form.sum_couplings(), 2 * self.form.couplings, self.form.offset)

    def to_spin_costs(self) -> Quadratic:
        return self.form._replace(offset=-self.form.couplings.data.sum().item()).scale_by(0.5)

    def compute_trivial_bound(self) -> float:
        return -sum_accurately(self.form.couplings.data.clip(0))
