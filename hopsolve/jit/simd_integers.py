"""SIMD loads and stores on arrays of narrow integers, which move fewer bytes than float32."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from hopsolve.jit.simd import INT32, LANES, SimdVector, emit_call, emit_element_pointer


def define_integer_load(_: Any, array: Any, offset: Any) -> Any:
    """Return `LANES` signed integers from `offset` elements into `array`, as a float32 vector."""
    vector = SimdVector(LANES)

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        element = emit_element_pointer(context, builder, signature, arguments)
        integer_vector = ir.VectorType(context.get_value_type(array.dtype), LANES)
        integers = builder.load(builder.bitcast(element, integer_vector.as_pointer()), align=1)
        return builder.sitofp(integers, context.get_value_type(vector))

    return vector(array, types.intp), generate_code


def define_integer_store(_: Any, array: Any, offset: Any, vector: Any) -> Any:
    """Write `vector`, rounded, at `offset` elements into `array`, whose type must hold it."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        element = emit_element_pointer(context, builder, signature, arguments)
        integer_vector = ir.VectorType(context.get_value_type(array.dtype), LANES)
        rounded = emit_call(builder, f"llvm.rint.v{LANES}f32", arguments[2].type, [arguments[2]])
        integers = builder.trunc(
            builder.fptosi(rounded, ir.VectorType(INT32, LANES)), integer_vector
        )
        builder.store(integers, builder.bitcast(element, integer_vector.as_pointer()), align=1)

    return types.none(array, types.intp, vector), generate_code


load_integer_vector = intrinsic(define_integer_load)
store_integer_vector = intrinsic(define_integer_store)
