"""The primitives of the kernels, as numpy functions of one warp. `compiler` maps them to PTX.

A word is 32 bits of neuron state: one replica in float32, or a pair of replicas in float16. Here
a value that differs between a warp's lanes is an array whose first axis has length 32, and a
pair has a last axis of length 2.
"""

from collections.abc import Callable
from types import FunctionType
from typing import Any

import numpy as np

MAX_LANE_SHIFT = 5
WARP_SIZE = 1 << MAX_LANE_SHIFT
BARRIER_FLAG = 8  # in a slice's flags, above its lane shift
LINKS_PER_GROUP = 4  # 16-bit links in one 8-byte load
SIGN_BIT = 0x8000  # of a link; the other bits are the neighbour's index


def view_words(array: Any) -> Any:
    return array.reshape(-1, 2) if array.dtype == np.float16 else array.reshape(-1)


def load_word(array: Any, index: Any) -> Any:
    return view_words(array)[index].copy()


def store_word(array: Any, index: Any, word: Any) -> None:
    view_words(array)[index] = word


def get_zero_word(array: Any) -> Any:
    """Return zero in the format of `array`."""
    return np.zeros_like(view_words(array)[0])


def load_slice_header(slices: Any, index: Any) -> Any:
    """Return row `index` of a table with four int32 columns, in one load."""
    return tuple(slices.reshape(-1, 4)[index])


def load_link_group(links: Any, index: Any) -> Any:
    """Return group `index` of a uint32 array as two values, in one load."""
    return tuple(links.reshape(-1, 2)[index].T)


def load_weight_pair(weights: Any, index: Any, link_pair: Any) -> Any:
    """Return the weights of two links: words 2 * index and 2 * index + 1 in float32.

    In float16 they are ±1, given by the links' sign bits, and nothing is loaded.
    """
    if weights.dtype == np.float32:
        return tuple(weights.reshape(-1, 2)[index].T)
    signs = (link_pair[:, None] >> shift & SIGN_BIT for shift in (0, 16))
    return tuple(np.where(sign, -1, 1).astype(np.float16) for sign in signs)


def shuffle_xor(word: Any, lane_mask: Any) -> Any:
    """Return the word of lane `lane ^ lane_mask`."""
    return word[np.arange(WARP_SIZE) ^ lane_mask]


def simd_min(left: Any, right: Any) -> Any:
    return np.minimum(left, right).astype(left.dtype)


def simd_max(left: Any, right: Any) -> Any:
    return np.maximum(left, right).astype(left.dtype)


def simd_abs(word: Any) -> Any:
    return np.abs(word)


def simd_select(mask: Any, if_set: Any, if_clear: Any) -> Any:
    return np.where(mask, if_set, if_clear)


def bind_to_words(function: Callable[..., Any]) -> Callable[..., Any]:
    """Return a function of `update_rule` that calls these primitives in place of the CPU's."""
    primitives = {one.__name__: one for one in (simd_abs, simd_max, simd_min, simd_select)}
    return FunctionType(function.__code__, function.__globals__ | primitives)
