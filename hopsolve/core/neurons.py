"""The final state of a network with one neuron per city and position, or facility and location."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from hopsolve.problems.base import Problem

MIN_REPORTED_OUTPUT = 0.001
MAX_REPORTED_OUTPUTS = 10_000
OUTPUT_DECIMALS = 4

NeuronOutput = tuple[int, int, float]  # row, column, output


class NeuronState(NamedTuple):
    """A NeuronMatrix without labels, which servers and cluster workers may not know."""

    size: int
    outputs: list[NeuronOutput]

    @classmethod
    def from_array(cls, matrix: NDArray[np.floating]) -> Self:
        """Keep the largest outputs of the square `matrix`, in row-major order."""
        indices = np.flatnonzero(matrix >= MIN_REPORTED_OUTPUT)
        largest = np.argsort(-matrix.flat[indices], kind="stable")[:MAX_REPORTED_OUTPUTS]
        rows, columns = np.divmod(indices[np.sort(largest)], len(matrix))
        values = matrix[rows, columns].astype(np.float64).round(OUTPUT_DECIMALS)
        outputs = zip(rows.tolist(), columns.tolist(), values.tolist(), strict=True)
        return cls(len(matrix), list(outputs))


@dataclass(frozen=True, kw_only=True)
class NeuronMatrix:
    """Hopfield-Tank's neuron outputs at the end of a restart.

    Attributes:
        row_labels: The city or facility of each row. None is the dummy city that closes an open
            tour, or a dummy facility at a vacant location.
        column_labels: The 0-based position in the tour, or the location, of each column.
        outputs: (row, column, output) for the outputs from 0.001 to 1; at most the largest 10,000.
            A neuron is active above 0.5.
    """

    row_labels: list[Hashable]
    column_labels: list[Hashable]
    outputs: list[NeuronOutput]

    @classmethod
    def from_state(cls, state: NeuronState, problem: Problem) -> Self:
        columns: Sequence[Hashable] = getattr(problem, "locations", range(state.size))
        return cls(
            row_labels=[*problem.labels, *[None] * (state.size - problem.size)],
            column_labels=list(columns),
            outputs=state.outputs,
        )

    def to_array(self) -> NDArray[np.float64]:
        """Return the dense matrix, with 0 for the omitted outputs."""
        matrix = np.zeros((len(self.row_labels), len(self.column_labels)))
        for row, column, output in self.outputs:
            matrix[row, column] = output
        return matrix
