"""A binary min-heap for kernels."""

from typing import NamedTuple

import numpy as np

from hopsolve.jit.decorators import kernel_function
from hopsolve.jit.types import Doubles, Ints, i64


class Heap(NamedTuple):
    """(key, item) pairs in heap order. The caller keeps the size."""

    keys: Doubles  # (capacity,)
    items: Ints  # (capacity,)


def create_heap(capacity: int) -> Heap:
    return Heap(np.empty(capacity), np.empty(capacity, np.int32))


@kernel_function
def push_heap(heap: Heap, size: int, key: float, item: int) -> int:
    """Add an item, and return the new size."""
    keys, items = heap
    index = size
    while index > 0 and keys[(index - 1) >> 1] > key:
        keys[index], items[index] = keys[(index - 1) >> 1], items[(index - 1) >> 1]
        index = (index - 1) >> 1
    keys[index], items[index] = key, item
    return size + 1


@kernel_function
def pop_heap(heap: Heap, size: int) -> tuple[int, float, int]:
    """Remove the item with the minimum key. Return the new size, that key and the item."""
    keys, items = heap
    min_key, min_item = keys[0], items[0]
    size -= 1
    index, key = 0, keys[size]
    while 2 * index + 1 < size:
        child = 2 * index + 1
        child += keys[child + 1] < keys[child]  # slot `size` still holds `key`, so this is safe
        if keys[child] >= key:
            break
        keys[index], items[index] = keys[child], items[child]
        index = child
    keys[index], items[index] = key, items[size]
    return size, min_key, i64(min_item)
