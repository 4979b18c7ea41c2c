"""Dense couplings in the narrowest type that holds them exactly: int8, int16 or else float32."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hopsolve.common.arrays import allocate_aligned
from hopsolve.jit.decorators import inline_function, kernel
from hopsolve.jit.simd import LANES, load_vector, pad_to_vectors
from hopsolve.jit.simd_integers import load_integer_vector
from hopsolve.jit.types import Doubles, Floats, i64, u64
from hopsolve.networks.spin.graph import Couplings

INT16_BITS = 15  # without the sign


class DenseMatrix(NamedTuple):
    """J over `unit`, flattened, in the one of the three arrays that is not empty.

    Rows and columns are padded with zeros to a multiple of LANES.
    """

    int8_values: NDArray[np.int8]
    int16_values: NDArray[np.int16]
    float_values: Floats
    row_factors: Floats  # (padded size,): −unit over the neuron's scale
    unit: float  # a power of two, in cost units


NO_MATRIX = DenseMatrix(
    int8_values=np.zeros(0, np.int8),
    int16_values=np.zeros(0, np.int16),
    float_values=np.zeros(0, np.float32),
    row_factors=np.zeros(0, np.float32),
    unit=1.0,
)


@kernel
def merge_integer_bits(values: Doubles, unit: float) -> int:
    """Return the bitwise or of `values` over `unit`, or 0 if one of these is not an integer."""
    bits = 0
    for value in values:
        integer = i64(value / unit)
        if integer * unit != value:
            return 0
        bits |= integer
    return bits


@kernel
def fill_matrix(couplings: Couplings, matrix: DenseMatrix) -> None:
    for i in range(u64(len(couplings.fields))):
        for k in range(couplings.starts[i], couplings.starts[i + u64(1)]):
            index = i * u64(len(matrix.row_factors)) + couplings.neighbours[k]
            value = couplings.values[k] / matrix.unit
            if len(matrix.int8_values):
                matrix.int8_values[index] = i64(value)
            elif len(matrix.int16_values):
                matrix.int16_values[index] = i64(value)
            else:
                matrix.float_values[index] = value


@inline_function
def load_matrix_vector(matrix: DenseMatrix, offset: Any) -> Any:
    if len(matrix.int8_values):
        return load_integer_vector(matrix.int8_values, offset)
    if len(matrix.int16_values):
        return load_integer_vector(matrix.int16_values, offset)
    return load_vector(matrix.float_values, offset)


def build_matrix(couplings: Couplings, scales: Doubles) -> DenseMatrix:
    max_magnitude = max(couplings.values.max(initial=0), -couplings.values.min(initial=0))
    unit = max(math.ldexp(1, math.frexp(max_magnitude)[1] - INT16_BITS), np.finfo(float).tiny)
    size = pad_to_vectors(len(scales), LANES)
    values: dict[str, Any]
    if bits := merge_integer_bits(couplings.values, unit):
        unit *= bits & -bits
        if max_magnitude / unit <= np.iinfo(np.int8).max:
            values = {"int8_values": allocate_aligned(size**2, dtype=np.int8)}
        else:
            values = {"int16_values": allocate_aligned(size**2, dtype=np.int16)}
    else:
        values = {"float_values": allocate_aligned(size**2)}
    row_factors = np.zeros(size, np.float32)
    row_factors[: len(scales)] = np.maximum(-unit / scales, -np.finfo(np.float32).max)
    matrix = NO_MATRIX._replace(row_factors=row_factors, unit=float(unit), **values)
    fill_matrix(couplings, matrix)
    return matrix
