"""SIMD vectors for kernels, as numba intrinsics.

LLVM maps the vectors onto the machine's vector instructions. A vector has `LANES` or `WIDE` float32
lanes and supports + − * /, `simd_min` and `simd_max`, with another vector or a scalar; `<` and `>`
return a bit mask with one bit per lane. `dot_row` and `add_scaled_row` also accept float64.

Loads and stores have no bounds checks, so arrays must be padded with `pad_to_vectors`.
"""

import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from hopsolve.jit.numba_internals import cgutils

LANES = 16  # one cache line of float32
WIDE = 32  # the lane count of `load_wide_vector`
ALIGNMENT = 4  # bytes; arrays are aligned to their elements only
BIT, INT32, INT64 = ir.IntType(1), ir.IntType(32), ir.IntType(64)
ARITHMETIC_FLAGS = ("contract", "nsz")
ROW_FLAGS = ("contract", "reassoc")
REDUCTION_FLAGS = ("reassoc", "nsz", "nnan")

type BinaryEmitter = Callable[[Any, Any, Any], Any]  # (builder, left, right) -> LLVM value


class SimdVector(types.Type):  # type: ignore[misc]
    """The numba type of a vector with `lane_count` float32 lanes."""

    def __init__(self, lane_count: int) -> None:
        super().__init__(f"SimdVector{lane_count}")
        self.lane_count = lane_count


class SimdVectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, numba_type: SimdVector) -> None:
        super().__init__(manager, numba_type, ir.VectorType(ir.FloatType(), numba_type.lane_count))


register_model(SimdVector)(SimdVectorModel)


def pad_to_vectors(size: int, width: int = WIDE) -> int:
    """Return `size` rounded up to a multiple of `width` lanes."""
    return -(-size // width) * width


# Code generation that the intrinsics share.


def emit_element_pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Return the address of `array[offset]`, which are the first two arguments."""
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.gep(array.data, [arguments[1]])


def emit_broadcast(builder: Any, scalar: Any, lane_count: int) -> Any:
    vector = builder.insert_element(ir.VectorType(scalar.type, lane_count)(None), scalar, INT32(0))
    return builder.shuffle_vector(vector, vector, ir.VectorType(INT32, lane_count)(None))


def emit_operand(context: Any, builder: Any, numba_type: Any, value: Any, lane_count: int) -> Any:
    """Return a vector unchanged, or a scalar as float32 in every lane."""
    if isinstance(numba_type, SimdVector):
        return value
    scalar = context.cast(builder, value, numba_type, types.float32)
    return emit_broadcast(builder, scalar, lane_count)


def emit_call(
    builder: Any, name: str, return_type: Any, arguments: Sequence[Any], flags: Sequence[str] = ()
) -> Any:
    """Call the LLVM intrinsic `name` with the fast-math `flags`."""
    function_type = ir.FunctionType(return_type, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, function_type, name)
    return builder.call(function, arguments, fastmath=flags)


def emit_reduction(builder: Any, operation: str, vector: Any) -> Any:
    """Reduce all lanes to a scalar with `operation`, "fadd" or "fmax"."""
    element_type = vector.type.element
    name = f"llvm.vector.reduce.{operation}.v{vector.type.count}{element_type.intrinsic_name}"
    arguments = [element_type(0.0), vector] if operation == "fadd" else [vector]
    return emit_call(builder, name, element_type, arguments, REDUCTION_FLAGS)


@contextmanager
def emit_row_loop(
    context: Any, builder: Any, signature: Any, arguments: Any
) -> Iterator[list[Any]]:
    """Loop over `matrix[row_index]` and `values`, which are the first three arguments.

    Yields a vector pointer into each. LLVM's own loop vectoriser leaves such short rows scalar.
    """
    matrix = context.make_array(signature.args[0])(context, builder, arguments[0])
    values = context.make_array(signature.args[2])(context, builder, arguments[2])
    vector_type = ir.VectorType(context.get_value_type(signature.args[0].dtype), LANES)
    row = builder.gep(matrix.data, [builder.mul(arguments[1], values.nitems)])
    starts = [builder.bitcast(start, vector_type.as_pointer()) for start in (row, values.data)]
    vector_count = builder.udiv(values.nitems, values.nitems.type(LANES))
    with cgutils.for_range(builder, vector_count) as loop:
        yield [builder.gep(start, [loop.index]) for start in starts]


# Intrinsics. Each definition takes numba types and returns a signature and a code generator.


def create_load(lane_count: int) -> Any:
    def define_load(_: Any, array: Any, offset: Any) -> Any:
        """Return the vector that starts at `offset` elements into the contiguous `array`."""
        vector = SimdVector(lane_count)

        def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            element = emit_element_pointer(context, builder, signature, arguments)
            pointer = builder.bitcast(element, context.get_value_type(vector).as_pointer())
            return builder.load(pointer, align=ALIGNMENT)

        return vector(array, types.intp), generate_code

    return intrinsic(define_load)


def define_store(_: Any, array: Any, offset: Any, vector: Any) -> Any:
    """Write `vector` at `offset` elements into the contiguous `array`."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        element = emit_element_pointer(context, builder, signature, arguments)
        pointer = builder.bitcast(element, arguments[2].type.as_pointer())
        builder.store(arguments[2], pointer, align=ALIGNMENT)

    return types.none(array, types.intp, vector), generate_code


def define_prefetch(_: Any, array: Any, offset: Any) -> Any:
    """Prefetch the cache line that `load_vector(array, offset)` will read."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        element = emit_element_pointer(context, builder, signature, arguments)
        pointer = builder.bitcast(element, cgutils.voidptr_t)
        hints = INT32(0), INT32(2), INT32(1)  # read access, moderate locality, data cache
        emit_call(builder, "llvm.prefetch.p0", ir.VoidType(), [pointer, *hints])

    return types.none(array, types.intp), generate_code


def define_broadcast(_: Any, scalar: Any) -> Any:
    """Return a vector with `scalar` in all `LANES` lanes."""

    def generate_code(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return emit_operand(context, builder, scalar, arguments[0], LANES)

    return SimdVector(LANES)(scalar), generate_code


def define_select(_: Any, mask: Any, if_set: Any, if_clear: Any) -> Any:
    """Return `if_set` in the lanes whose bit in `mask` is set, and `if_clear` in the others."""

    def generate_code(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        bits = builder.trunc(arguments[0], ir.IntType(LANES))
        return builder.select(
            builder.bitcast(bits, ir.VectorType(BIT, LANES)),
            emit_operand(context, builder, if_set, arguments[1], LANES),
            emit_operand(context, builder, if_clear, arguments[2], LANES),
        )

    return SimdVector(LANES)(types.int64, if_set, if_clear), generate_code


def define_abs(_: Any, vector: Any) -> Any:
    """Return the absolute value of each lane."""

    def generate_code(_: Any, builder: Any, __: Any, arguments: Any) -> Any:
        name = f"llvm.fabs.v{vector.lane_count}f32"
        return emit_call(builder, name, arguments[0].type, arguments)

    return vector(vector), generate_code


def create_reduction(operation: str) -> Any:
    def define_reduction(_: Any, vector: Any) -> Any:
        """Reduce all lanes of `vector` to one float32."""

        def generate_code(_: Any, builder: Any, __: Any, arguments: Any) -> Any:
            return emit_reduction(builder, operation, arguments[0])

        return types.float32(vector), generate_code

    return intrinsic(define_reduction)


def define_lowest_bit(_: Any, mask: Any) -> Any:
    """Return the index of the lowest set bit of `mask`, or 64 if it is zero."""

    def generate_code(_: Any, builder: Any, __: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], BIT(0))

    return types.uint64(types.int64), generate_code


def define_dot_row(_: Any, matrix: Any, row_index: Any, values: Any) -> Any:
    """Return `matrix[row_index] @ values`. Both have one dtype and a multiple of `LANES` items."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        zeros = ir.VectorType(context.get_value_type(matrix.dtype), LANES)(None)
        accumulator = cgutils.alloca_once_value(builder, zeros)
        with emit_row_loop(context, builder, signature, arguments) as pointers:
            factors = [builder.load(pointer, align=ALIGNMENT) for pointer in pointers]
            product = builder.fmul(*factors, flags=ROW_FLAGS)
            total = builder.fadd(builder.load(accumulator), product, flags=ROW_FLAGS)
            builder.store(total, accumulator)
        return emit_reduction(builder, "fadd", builder.load(accumulator))

    return matrix.dtype(matrix, types.intp, values), generate_code


def define_add_scaled_row(_: Any, matrix: Any, row_index: Any, values: Any, factor: Any) -> Any:
    """Compute `values += factor * matrix[row_index]`, with the arrays as for `dot_row`."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        factors = emit_broadcast(builder, arguments[3], LANES)
        with emit_row_loop(context, builder, signature, arguments) as (source, target):
            product = builder.fmul(builder.load(source, align=ALIGNMENT), factors, flags=ROW_FLAGS)
            total = builder.fadd(builder.load(target, align=ALIGNMENT), product, flags=ROW_FLAGS)
            builder.store(total, target, align=ALIGNMENT)

    return types.none(matrix, types.intp, values, matrix.dtype), generate_code


load_vector = create_load(LANES)
load_wide_vector = create_load(WIDE)
store_vector = intrinsic(define_store)
prefetch_vector = intrinsic(define_prefetch)
simd_broadcast = intrinsic(define_broadcast)
simd_select = intrinsic(define_select)
simd_abs = intrinsic(define_abs)
reduce_sum = create_reduction("fadd")
reduce_max = create_reduction("fmax")
find_lowest_bit = intrinsic(define_lowest_bit)
dot_row = intrinsic(define_dot_row)
add_scaled_row = intrinsic(define_add_scaled_row)


# Binary operations.


def simd_min(left: Any, right: Any) -> Any:
    """Return the minimum of each lane."""
    return np.minimum(left, right)


def simd_max(left: Any, right: Any) -> Any:
    """Return the maximum of each lane."""
    return np.maximum(left, right)


def register_operation(function: Any, emitter: BinaryEmitter, return_type: Any = None) -> None:
    """Overload `function` for two vectors, or a vector and a scalar.

    It returns `return_type`, or a vector if that is None.
    """

    def infer_type(left: Any, right: Any) -> Any:
        vectors = [operand for operand in (left, right) if isinstance(operand, SimdVector)]
        return (return_type or vectors[0]) if vectors else None

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = next(operand for operand in signature.args if isinstance(operand, SimdVector))
        left, right = (
            emit_operand(context, builder, numba_type, value, vector.lane_count)
            for numba_type, value in zip(signature.args, arguments, strict=True)
        )
        return emitter(builder, left, right)

    type_callable(function)(lambda _: infer_type)
    lower_builtin(function, SimdVector, SimdVector)(generate_code)
    lower_builtin(function, SimdVector, types.Number)(generate_code)
    lower_builtin(function, types.Number, SimdVector)(generate_code)


def create_arithmetic_emitter(instruction: str) -> BinaryEmitter:
    def emit_arithmetic(builder: Any, left: Any, right: Any) -> Any:
        return getattr(builder, instruction)(left, right, flags=ARITHMETIC_FLAGS)

    return emit_arithmetic


def create_extremum_emitter(comparison: str) -> BinaryEmitter:
    def emit_extremum(builder: Any, left: Any, right: Any) -> Any:
        return builder.select(builder.fcmp_ordered(comparison, left, right), left, right)

    return emit_extremum


def emit_less_mask(builder: Any, left: Any, right: Any) -> Any:
    is_less = builder.fcmp_ordered("<", left, right)
    return builder.zext(builder.bitcast(is_less, ir.IntType(left.type.count)), INT64)


def emit_greater_mask(builder: Any, left: Any, right: Any) -> Any:
    return emit_less_mask(builder, right, left)


for instruction, functions in {
    "fadd": (operator.add, operator.iadd),
    "fsub": (operator.sub, operator.isub),
    "fmul": (operator.mul, operator.imul),
    "fdiv": (operator.truediv,),
}.items():
    for function in functions:
        register_operation(function, create_arithmetic_emitter(instruction))
register_operation(simd_min, create_extremum_emitter("<"))
register_operation(simd_max, create_extremum_emitter(">"))
register_operation(operator.lt, emit_less_mask, types.int64)
register_operation(operator.gt, emit_greater_mask, types.int64)
