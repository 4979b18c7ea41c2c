"""Export any problem's energy as a QUBO for other solvers, and decode their samples."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import singledispatch
from itertools import pairwise, product
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy import dimod

from hopsolve.common.errors import InputError, quote_value
from hopsolve.core.network_settings import (
    BoltzmannMachine,
    HopfieldTank,
    Network,
    SpinNetwork,
    SpinSettings,
)
from hopsolve.networks.hopfield_tank import penalties
from hopsolve.networks.hopfield_tank.layouts import create_layout
from hopsolve.problems.base import Problem, Solution, check_problem
from hopsolve.problems.binary import QUBO, BinaryProblem
from hopsolve.problems.binary_encoding import BinaryEncoding
from hopsolve.problems.labels import Label
from hopsolve.problems.name_patterns import expand_weight_patterns
from hopsolve.problems.penalty_terms import build_penalty_terms, check_export_size
from hopsolve.problems.qap import QAP
from hopsolve.problems.quadratic import Quadratic
from hopsolve.problems.terms import Terms, concatenate_terms
from hopsolve.problems.tsp import TSP
from hopsolve.problems.weights import cap_big_m_coefficients, derive_constraint_weights

TILE_SIZE = 128  # variables


@dataclass(frozen=True)
class Export:
    """A problem's energy as a QUBO. `to_qubo` creates it.

    Attributes:
        problem: The original problem.
        qubo: The energy, which is always minimised.
        network: The network settings, with the penalty weights that `qubo` contains.
    """

    problem: Problem
    qubo: QUBO
    network: Network
    _decode_bits: Callable[[NDArray[np.bool_]], Solution | None] = field(repr=False)

    def to_dimod(self) -> Any:
        """Return `qubo` as a dimod BinaryQuadraticModel, without the clamped variables."""
        form = self.qubo.form
        model = dimod.BinaryQuadraticModel.from_numpy_vectors(
            form.linear,
            order_pairs_by_tile(form),
            form.offset,
            "BINARY",
            variable_order=self.qubo.labels,
        )
        model.fix_variables(get_clamped_bits(self.qubo))
        return model

    def decode(self, sample: Any) -> list[int] | None:
        """Convert a sample of `qubo` to a solution of `problem`.

        Args:
            sample: A value per variable of `qubo`: a sequence, or a mapping by label as in dimod.

        Returns:
            The solution, as in `Result.solution`, or None if the sample is infeasible.

        Raises:
            InputError: A value is missing or is not 0 or 1.
        """
        if isinstance(sample, Mapping):
            sample = get_clamped_bits(self.qubo) | dict(sample.items())
        state = self.qubo.to_state(sample)
        solution = self._decode_bits(state > 0) if self.qubo.is_feasible(state) else None
        if solution is None or self.problem.compute_cost(solution) == math.inf:
            return None
        return [*solution.tolist()]


def to_qubo(problem: Problem, network: Network | None = None) -> Export:
    """Export a problem's energy, penalties included, as a QUBO.

    Args:
        problem: Any problem.
        network: A `HopfieldTank` with the penalties of a tour or a QAP, or a `SpinNetwork` with
            the weights of a model's constraints. Missing values are derived.

    Returns:
        The QUBO, with a decoder for its samples.

    Raises:
        InputError: `network` does not suit the problem, the QUBO would be too large, or the
            numbers of an inequality or a soft constraint have more than six decimals.
    """
    check_problem(problem)
    return build_export(problem, network)


def order_pairs_by_tile(form: Quadratic) -> Terms:
    """Return the couplings in an order that dimod inserts with few cache misses.

    dimod searches both variables' sorted neighbour lists for each pair. Row by row, a dense matrix
    visits every list in turn. Tile by tile, few lists are in use, and each pair is still appended.
    """
    pairs = form.pairs
    if len(pairs.values) <= TILE_SIZE * len(form.linear):
        return pairs
    tiled = Terms(*map(np.empty_like, pairs))
    for start, end in pairwise([*form.couplings.indptr[::TILE_SIZE], len(pairs.values)]):
        tiles = (pairs.columns[start:end] // TILE_SIZE).astype(np.uint16)  # for a radix sort
        order = np.argsort(tiles, kind="stable")
        for source, destination in zip(pairs, tiled, strict=True):
            destination[start:end] = source[start:end][order]
    return tiled


def get_clamped_bits(problem: BinaryProblem) -> dict[Label, int]:
    indices = np.flatnonzero(problem.clamps).tolist()
    return {problem.labels[index]: int(problem.clamps[index] > 0) for index in indices}


def create_network_error(problem: Problem, expected: type[Network]) -> InputError:
    return InputError(
        f"a {type(problem).__name__} is exported with a {expected.__name__}", "network"
    )


@singledispatch
def build_export(problem: Problem, network: Network | None) -> Export:
    raise NotImplementedError(f"no export is registered for {type(problem).__name__}")


@build_export.register
def export_binary(problem: BinaryProblem, network: Network | None) -> Export:
    network = SpinNetwork() if network is None else network
    if not isinstance(network, SpinSettings):
        raise create_network_error(problem, SpinNetwork)
    weights = expand_weight_patterns(network.weights, problem.constraint_names)
    network = replace(network, weights=weights)
    if problem.is_plain_binary:
        return export_plain_binary(problem, network, problem.labels)
    return export_encoding(problem, network)


def export_encoding(problem: BinaryProblem, network: SpinNetwork | BoltzmannMachine) -> Export:
    encoding = BinaryEncoding(problem)
    if encoding.is_rounded.any():
        name = problem.constraint_names[int(encoding.is_rounded.argmax())]
        raise InputError(
            f"the soft constraint {quote_value(name)} has no exact QUBO, as its numbers have more "
            "than six decimals. Round them"
        )
    inner_network = replace(network, weights=encoding.encode_weights(network.weights))
    inner = export_plain_binary(encoding.model, inner_network, encoding.labels)
    assert isinstance(inner.network, SpinSettings)
    network = replace(network, weights=encoding.decode_weights(inner.network.weights))
    return Export(problem, inner.qubo, network, encoding.decode_solution)


def export_plain_binary(
    problem: BinaryProblem, network: SpinNetwork | BoltzmannMachine, labels: Sequence[Label]
) -> Export:
    weights = derive_constraint_weights(problem, network.weights, exact_penalty=True)
    form = problem.to_binary_costs()
    terms = form.terms
    offset = form.offset
    if problem.rows.names:
        penalty = build_penalty_terms(cap_big_m_coefficients(problem.rows), weights)
        terms = concatenate_terms(terms, penalty.terms)
        offset += penalty.offset
        labels = [*labels, *penalty.slack_labels]
        weights_by_name = dict(zip(problem.rows.names, weights.tolist(), strict=True))
        network = replace(network, weights=weights_by_name)
    qubo = QUBO(terms, offset, labels=labels, name=problem.name, clamped=get_clamped_bits(problem))
    return Export(problem, qubo, network, lambda bits: problem.decode_bits(bits[: problem.size]))


@build_export.register
def export_tour(problem: TSP, network: Network | None) -> Export:
    if problem.has_prizes:
        raise InputError(
            "has prizes, but the exported energy visits every city. Export "
            "problem.without_prizes(), or state the selection as a QuadraticModel",
            "problem",
        )
    return export_permutation(problem, network, problem.size)


@build_export.register
def export_assignment(problem: QAP, network: Network | None) -> Export:
    return export_permutation(problem, network, len(problem.locations))


def export_permutation(problem: Problem, network: Network | None, column_count: int) -> Export:
    """Export the Hopfield-Tank energy. A variable is (city, position) or (facility, location)."""
    network = HopfieldTank() if network is None else network
    if not isinstance(network, HopfieldTank):
        raise create_network_error(problem, HopfieldTank)
    check_export_size(column_count**4 / 2)
    layout = create_layout(problem, network.schedule)
    settings: Any = penalties.derive_missing_settings(network, layout, None)  # no field is None
    size = layout.size
    identity = np.eye(size)
    layers = layout.get_layers()

    def build_row_terms(row: int) -> Terms:
        """Couple a row's neurons to all later ones. The full matrix would take far more memory."""
        is_same_row = identity[row, row:]
        block = np.kron(1 - is_same_row, settings.A * identity)
        block += np.kron(is_same_row, settings.B * (1 - identity))
        block += settings.C
        for flows, distances in layers:
            block += np.kron(flows[row, row:], settings.D * distances)
            block += np.kron(flows[row:, row], settings.D * distances.T)
        bias = settings.D * layout.linear[row] - settings.C * settings.n_prime
        np.fill_diagonal(block, block.diagonal() / 2 + bias)
        upper_indices = np.triu_indices(size, m=block.shape[1])
        rows, columns = (indices.astype(np.int32) + row * size for indices in upper_indices)
        return Terms(rows, columns, block[upper_indices])

    def decode_bits(bits: NDArray[np.bool_]) -> Solution | None:
        state = bits.reshape(size, size)
        return None if penalties.list_violations(state) else layout.to_solution(state.nonzero()[1])

    terms = concatenate_terms(*map(build_row_terms, range(size)))
    labels = [
        layout.get_neuron_label(row, column) for row, column in product(range(size), repeat=2)
    ]
    qubo = QUBO(terms, settings.C / 2 * settings.n_prime**2, labels=labels, name=problem.name)
    return Export(problem, qubo, settings, decode_bits)
