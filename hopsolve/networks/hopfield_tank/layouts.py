"""The D term of the Hopfield-Tank energy, for a tour and for a QAP:

    Σ_layers Σ flows[i, j] · distances[x, y] · v[i, x] · v[j, y]  +  Σ linear[i, x] · v[i, x]

A row i is a position or a facility, and a column x is a city or a location.
"""

from abc import ABC, abstractmethod
from functools import singledispatch
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from hopsolve.common.errors import InputError
from hopsolve.networks.permutation.reduction import Matrix, Reduction, estimate_spectral_radius
from hopsolve.networks.permutation.rescaling import rescale_big_m
from hopsolve.problems.base import Problem, Solution
from hopsolve.problems.circuit import Circuit
from hopsolve.problems.labels import Label
from hopsolve.problems.qap import QAP
from hopsolve.problems.strokes import Strokes
from hopsolve.problems.tsp import TSP

MAX_CITIES = 1000
MAX_FACILITIES = 300
FIXED_EDGE_DISTANCE = -0.25  # other distances are in [0, 0.5] when annealing
FORBIDDEN_EDGE_DISTANCE = 1.0
MAX_ASSIGNMENT_FIELD = 1.0  # in units of D, in which the derived A and B are 1.5
ASSIGNMENT_FIELD_SCALE = 0.5  # over the scale of the flows


class Layout(ABC):
    """A problem on a square grid of neurons.

    Attributes:
        size: The rows of the grid, and its columns.
        linear: (size, size) linear costs.
        field_scale: ℓ, the typical difference in field between good choices.
        is_ring: Whether the flows only join each position to the next.
        violation_texts: What violates the A term and the B term, under the keys "a" and "b".
        reduction: The QAP on which tabu search can polish a solution, if there is one.
    """

    size: int
    linear: Matrix
    field_scale: float
    is_ring: ClassVar[bool]
    violation_texts: ClassVar[dict[str, str]]
    reduction: Reduction | None = None

    def __init__(self, problem: Any, schedule: str) -> None:
        self.problem = problem
        self.schedule = schedule

    @staticmethod
    @abstractmethod
    def get_size_limit(problem: Any) -> tuple[int, int, str]:
        """Return the size that is limited, its maximum, and the network for larger problems."""

    @abstractmethod
    def get_layers(self) -> list[tuple[Matrix, Matrix]]:
        """Return the flows and the distances of each layer."""

    @abstractmethod
    def estimate_critical_inhibition(self) -> float:
        """Return the self-inhibition, over D, below which the uniform state is unstable."""

    @abstractmethod
    def to_solution(self, columns: NDArray[Any]) -> Solution:
        """Return the solution with the active neuron of each row in `columns`."""

    @abstractmethod
    def get_neuron_label(self, row: int, column: int) -> Label:
        """Return the neuron's label in an exported QUBO."""

    @abstractmethod
    def to_problem_matrix(self, outputs: NDArray[Any]) -> NDArray[Any]:
        """Return `outputs` by city and position, or by the problem's facilities and locations."""

    def rescale_big_m(self) -> Layout:
        """Return a layout for the dynamics, whose costs need only be approximate."""
        return self

    def compute_d_term(self, state: NDArray[Any]) -> float:
        """Return the D term over D, for boolean or continuous outputs."""
        rows, columns = np.nonzero(state)
        is_sparse = len(rows) <= 4 * self.size and state.dtype == np.bool_
        pair_cost = sum(
            (flows[rows][:, rows] * distances[columns][:, columns]).sum()
            if is_sparse
            else (flows * (state @ distances @ state.T)).sum()
            for flows, distances in self.get_layers()
        )
        return float(pair_cost + (self.linear * state).sum())


class TourLayout(Layout):
    is_ring = True
    violation_texts: ClassVar = {"a": "a city at two positions", "b": "two cities at one position"}

    def __init__(self, problem: TSP, schedule: str) -> None:
        super().__init__(problem, schedule)
        self.circuit = Circuit(problem)
        self.size = self.circuit.size
        self.distances = normalize_distances(self.circuit, schedule)
        self.linear = np.zeros_like(self.distances)
        self.field_scale = compute_neighbour_distance(self.distances)

    @staticmethod
    def get_size_limit(problem: TSP) -> tuple[int, int, str]:
        return problem.size, MAX_CITIES, "edge"

    def get_layers(self) -> list[tuple[Matrix, Matrix]]:
        return [(np.roll(np.eye(self.size), 1, axis=1), self.distances)]

    def estimate_critical_inhibition(self) -> float:
        # A larger factor only adds sweeps in the uniform state.
        return 0.45 * estimate_spectral_radius((self.distances + self.distances.T) / 2)

    def to_solution(self, columns: NDArray[Any]) -> Solution:
        return self.circuit.to_solution(columns)

    def get_neuron_label(self, row: int, column: int) -> Label:
        return None if column == self.circuit.depot else self.problem.labels[column], row

    def to_problem_matrix(self, outputs: NDArray[Any]) -> NDArray[Any]:
        return outputs.T


class AssignmentLayout(Layout):
    """Scaled so that no neuron's field from the D term can exceed the derived penalties."""

    is_ring = False
    violation_texts: ClassVar = {
        "a": "two facilities at one location",
        "b": "a facility at two locations",
    }
    reduction: Reduction

    def __init__(self, problem: QAP, schedule: str) -> None:
        super().__init__(problem, schedule)
        self.reduction = reduction = Reduction(problem)
        self.size = reduction.size
        linear = reduction.linear
        if self.size:
            for axis in (0, 1):
                linear = linear - linear.mean(axis=axis, keepdims=True)
        # By the rearrangement inequality, sorted rows give the largest possible field.
        max_fields = np.abs(linear)
        for layer in reduction.layers:
            flows = np.sort(layer.flows)
            distances = np.sort(layer.distances)
            max_fields += 2 * np.maximum(flows @ distances.T, -flows @ distances[:, ::-1].T)
        self.scale = MAX_ASSIGNMENT_FIELD / (max_fields.max(initial=0) or 1)
        self.linear = self.scale * linear
        self.field_scale = ASSIGNMENT_FIELD_SCALE * self.scale

    @staticmethod
    def get_size_limit(problem: QAP) -> tuple[int, int, str]:
        return len(problem.locations), MAX_FACILITIES, "permutation"

    def get_layers(self) -> list[tuple[Matrix, Matrix]]:
        return [(self.scale * flows, distances) for flows, distances, _ in self.reduction.layers]

    def estimate_critical_inhibition(self) -> float:
        return self.scale * self.reduction.estimate_max_curvature()

    def to_solution(self, columns: NDArray[Any]) -> Solution:
        return self.reduction.to_solution(columns)

    def get_neuron_label(self, row: int, column: int) -> Label:
        facilities = self.reduction.facilities
        is_dummy = row >= len(facilities)
        facility = ("vacant", row) if is_dummy else self.problem.labels[facilities[row]]
        return facility, self.problem.locations[self.reduction.locations[column]]

    def to_problem_matrix(self, outputs: NDArray[Any]) -> NDArray[Any]:
        """Insert the fixed facilities, which have no neurons, with an output of 1."""
        size = len(self.problem.locations)
        facilities = self.reduction.facilities
        matrix = np.zeros((size, size), outputs.dtype)
        matrix[np.arange(self.problem.size), self.to_solution(np.arange(self.size))] = 1
        rows = np.append(facilities, np.arange(self.problem.size, size))
        matrix[np.ix_(rows, self.reduction.locations)] = outputs
        return matrix

    def rescale_big_m(self) -> Layout:
        rescaled = rescale_big_m(self.problem)
        return self if rescaled is self.problem else AssignmentLayout(rescaled, self.schedule)


@singledispatch
def get_layout_class(problem: Problem) -> type[Layout]:
    raise TypeError(f"hopfield-tank has no layout for a {type(problem).__name__}")


get_layout_class.register(TSP, lambda _: TourLayout)
get_layout_class.register(QAP, lambda _: AssignmentLayout)


@get_layout_class.register
def get_stroke_layout_class(problem: Strokes) -> type[Layout]:
    if not problem.directed:
        raise InputError(
            "hopfield-tank has no neuron for a stroke's direction. Use the edge network, or "
            "reversible=False (--no-reversible)",
            "network",
        )
    return TourLayout


def create_layout(problem: Problem, schedule: str) -> Layout:
    return get_layout_class(problem)(problem, schedule)


def check_layout_size(problem: Problem) -> None:
    if problem.has_prizes:
        raise InputError(
            "hopfield-tank has a position for every city, and cannot skip stops. Use the edge "
            "network",
            "network",
        )
    size, limit, alternative = get_layout_class(problem).get_size_limit(problem)
    if size > limit:
        raise InputError(
            f"hopfield-tank has n² neurons and takes at most {limit:,} {problem.item_noun}, "
            f"not {size:,}. Use the {alternative} network",
            "network",
        )


def normalize_distances(circuit: Circuit, schedule: str) -> Matrix:
    """Return the distances of the D term: divided by the largest one, and halved when annealing."""
    table, is_allowed = circuit.build_distance_table()
    distances = table.astype(np.float64) - table.min()
    distances /= (distances.max() or 1.0) * (2 if schedule == "annealed" else 1)
    if circuit.depot is not None:  # at distance 0 it would be active at several positions
        distances[-1] = distances[:, -1] = compute_neighbour_distance(distances[:-1, :-1])
    distances[~is_allowed] = FORBIDDEN_EDGE_DISTANCE
    tails, heads = circuit.fixed_edges.T
    distances[tails, heads] = FIXED_EDGE_DISTANCE
    if not circuit.directed:
        distances[heads, tails] = FIXED_EDGE_DISTANCE
    np.fill_diagonal(distances, 0)
    return distances


def compute_neighbour_distance(distances: Matrix) -> float:
    """Return the mean of each city's two smallest positive distances."""
    nearest = np.sort(np.where(distances > 0, distances, np.inf))[:, :2]
    finite = nearest[nearest < np.inf]
    return float(finite.mean()) if finite.size else 0.25
