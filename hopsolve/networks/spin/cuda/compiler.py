"""Compile the kernels with numba-cuda-mlir, which needs no GPU, and map `words` to PTX."""

import operator
import pickle
import re
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import version
from typing import Any

import numpy as np
from numba_cuda_mlir import cuda, extending, types
from numba_cuda_mlir._mlir import ir
from numba_cuda_mlir._mlir.dialects import llvm

from hopsolve.jit.cache import get_entry_path, hash_module_source, read_entry, write_entry
from hopsolve.jit.types import f32, i32
from hopsolve.networks.spin import update_rule
from hopsolve.networks.spin.cuda import kernels, words

# Per argument, its element type and whether it is an array.
Signature = tuple[tuple[np.dtype[Any], bool], ...]

PAIR = cuda.float16x2
MAX_BLOCK_THREADS = 1024
OPTIONS = {"typing_registry": extending.typing_registry, "inline": "always"}


def define_instruction(ptx: str, result_type: Any) -> Any:
    """Return a device function for one PTX instruction whose operands all have 32 bits."""

    def run_instruction(*operands: Any) -> Any:
        raise NotImplementedError("only kernels can call a PTX instruction")

    def emit_instruction(builder: Any, target: Any, operands: Any, _: Any) -> None:
        bits = ir.IntegerType.get_signless(32)
        values = [llvm.bitcast(bits, builder.load_var(operand)) for operand in operands]
        constraints = "=r" + ",r" * len(values)
        result = llvm.inline_asm(bits, values, ptx, constraints, has_side_effects="shfl" in ptx)
        builder.store_var(target, llvm.bitcast(builder.get_mlir_type(result_type), result))

    typers = {
        "$3": lambda first, second, third: result_type,
        "$2": lambda first, second: result_type,
        "$1": lambda first: result_type,
    }
    typer = next(typer for operand, typer in typers.items() if operand in ptx)
    extending.type_callable(run_instruction)(lambda _: typer)
    extending.lower_builtin(run_instruction, types.VarArg(types.Any))(emit_instruction)
    return run_instruction


broadcast_pair = define_instruction("cvt.rn.f16x2.f32 $0, $1, $1;", PAIR)
compare_pairs = define_instruction("set.gt.u32.f16x2 $0, $1, $2;", types.uint32)
select_pair = define_instruction("lop3.b32 $0, $1, $2, $3, 0xCA;", PAIR)
absolute_pair = define_instruction("abs.f16x2 $0, $1;", PAIR)
# Each link's sign bit on a float16 one; then either half in both halves.
decode_signs = define_instruction("lop3.b32 $0, $1, 0x80008000, 0x3C003C00, 0xEA;", PAIR)
HALF_COPY = "{{ .reg .b16 low, high; mov.b32 {{low, high}}, $1; mov.b32 $0, {{{0}, {0}}}; }}"
copy_low_half = define_instruction(HALF_COPY.format("low"), PAIR)
copy_high_half = define_instruction(HALF_COPY.format("high"), PAIR)


def register_overload(function: Any) -> Callable[[Callable[..., Any]], Any]:
    """Register a function from argument types to the device code of `function`."""
    return extending.overload(function, strict=False, **OPTIONS)


def implement_binary(function: Any, pair_instruction: Any, float_instruction: Any = None) -> None:
    """Implement `function` for a word and either a word or a constant."""

    def select_instruction(left: Any, right: Any) -> Any:
        if left == PAIR and right == PAIR:
            return lambda left, right: pair_instruction(left, right)
        if left == PAIR:
            return lambda left, right: pair_instruction(left, broadcast_pair(f32(right)))
        if float_instruction is not None:
            return lambda left, right: float_instruction(left, f32(right))
        return None

    register_overload(function)(select_instruction)


def implement_words() -> None:
    for operation in (operator.add, operator.sub, operator.mul):
        # Without a rounding mode, ptxas fuses a multiplication and an addition.
        ptx = f"{operation.__name__}.f16x2 $0, $1, $2;"
        implement_binary(operation, define_instruction(ptx, PAIR))
    implement_binary(operator.gt, compare_pairs)
    for function, name in ((words.simd_min, "min"), (words.simd_max, "max")):
        implement_binary(
            function,
            define_instruction(f"{name}.f16x2 $0, $1, $2;", PAIR),
            define_instruction(f"{name}.f32 $0, $1, $2;", types.float32),
        )


@register_overload(words.simd_abs)
def implement_abs(word: Any) -> Any:
    if word == PAIR:
        return lambda word: absolute_pair(word)
    return lambda word: abs(word)


@register_overload(words.simd_select)
def implement_select(mask: Any, if_set: Any, if_clear: Any) -> Any:
    if if_set == PAIR:
        return lambda mask, if_set, if_clear: select_pair(mask, if_set, if_clear)
    return lambda mask, if_set, if_clear: cuda.selp(mask, if_set, if_clear)


@register_overload(words.shuffle_xor)
def implement_shuffle(word: Any, lane_mask: Any) -> Any:
    shuffle = SHUFFLES[word]
    return lambda word, lane_mask: shuffle(word, i32(lane_mask))


@register_overload(words.load_word)
def implement_load(array: Any, index: Any) -> Any:
    if array.dtype == types.float16:
        return lambda array, index: cuda.vector.load(array, 2 * index, 2, 4)
    return lambda array, index: array[index]


@register_overload(words.store_word)
def implement_store(array: Any, index: Any, word: Any) -> Any:
    def store_pair(array: Any, index: Any, word: Any) -> None:
        cuda.vector.store(array, 2 * index, word, 4)

    def store_float(array: Any, index: Any, word: Any) -> None:
        array[index] = word

    return store_pair if array.dtype == types.float16 else store_float


@register_overload(words.get_zero_word)
def implement_zero(array: Any) -> Any:
    if array.dtype == types.float16:
        return lambda array: broadcast_pair(f32(0))
    return lambda array: f32(0)


@register_overload(words.load_slice_header)
def implement_header_load(slices: Any, index: Any) -> Any:
    def load(slices: Any, index: Any) -> Any:
        header = cuda.vector.load(slices, 4 * index, 4, 16)
        return header.x, header.y, header.z, header.w

    return load


@register_overload(words.load_link_group)
def implement_group_load(links: Any, index: Any) -> Any:
    def load(links: Any, index: Any) -> Any:
        group = cuda.vector.load(links, 2 * index, 2, 8)
        return group.x, group.y

    return load


@register_overload(words.load_weight_pair)
def implement_weight_load(weights: Any, index: Any, link_pair: Any) -> Any:
    def decode(weights: Any, index: Any, link_pair: Any) -> Any:
        signs = decode_signs(link_pair)
        return copy_low_half(signs), copy_high_half(signs)

    def load(weights: Any, index: Any, link_pair: Any) -> Any:
        pair = cuda.vector.load(weights, 2 * index, 2, 8)
        return pair.x, pair.y

    return decode if weights.dtype == types.float16 else load


@register_overload(kernels.get_shared_memory)
def implement_shared_memory(array: Any) -> Any:
    if array.dtype == types.float16:
        return lambda array: cuda.shared.array(0, np.float16)
    return lambda array: cuda.shared.array(0, np.float32)


SHUFFLES = {
    word_type: define_instruction("shfl.sync.bfly.b32 $0, $1, $2, 31, -1;", word_type)
    for word_type in (PAIR, types.float32)
}
implement_words()
for device_function in (
    kernels.get_column,
    kernels.get_warp_index,
    kernels.load_parameters,
    kernels.add_link_pair,
    kernels.update_inertial,
    kernels.compute_output,
    kernels.update_leak_factor,
):
    extending.register_jitable(**OPTIONS)(device_function)
extending.refresh_registries()


def convert_type(dtype: np.dtype[Any], is_array: bool) -> Any:
    element_type = getattr(types, dtype.name)
    return types.CPointer(element_type) if is_array else element_type


def compile_kernel(
    kernel: Callable[..., None], signature: Signature, capability: tuple[int, int]
) -> tuple[bytes, str]:
    """Return machine code and its entry's name. A driver may be too old to assemble the PTX."""
    argument_types = tuple(convert_type(*argument) for argument in signature)
    cubin = cuda.compile_cubin(
        kernel, argument_types, cc=capability, launch_bounds=MAX_BLOCK_THREADS
    )
    (name,) = set(re.findall(rb"\.text\.(_Z\w+)", cubin))
    return cubin, name.decode()


def load_or_compile_kernel(
    kernel: Callable[..., None], signature: Signature, capability: tuple[int, int]
) -> tuple[bytes, str]:
    """Return what `compile_kernel` does, through the on-disk kernel cache."""
    # The kernel's own digest does not reach the device code that this module registers.
    modules = (__name__, kernels.__name__, words.__name__, update_rule.__name__)
    sources = [hash_module_source(name) for name in modules]
    path = get_entry_path(kernel, (signature, capability, sources, version("numba-cuda-mlir")))
    if (compiled := read_entry(path)) is None:
        compiled = compile_kernel(kernel, signature, capability)
        with suppress(OSError):  # a read-only cache only costs time
            write_entry(path, pickle.dumps(compiled))
    return compiled
