"""A stand-in for the GPU that runs the kernels' own Python bodies on the CPU.

A warp's 32 lanes are a numpy vector. The warps of a block that uses shared memory are threads,
and `syncthreads` is a barrier between them.
"""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from functools import partial
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np

from hopsolve.networks.spin.cuda import kernels
from hopsolve.networks.spin.cuda.runtime import convert_arguments


class WarpContext(threading.local):
    """What a kernel reads from `cuda`."""


class EmulatedGpu:
    arrays = np

    def __init__(self, multiprocessor_count=1, shared_bytes=2**16):
        self.multiprocessor_count = multiprocessor_count
        self.shared_bytes = shared_bytes
        self.launched = set()

    def use_stream(self):
        return nullcontext()

    def launch_kernel(self, kernel, grid, warp_count, *arguments, shared_bytes=0):
        assert shared_bytes <= self.shared_bytes
        arguments, signature = convert_arguments(arguments)
        self.launched.add((kernel, signature))
        pointers = [
            value if isinstance(value, np.generic) else value.reshape(-1, copy=False)
            for value in arguments
        ]
        cuda = WarpContext()

        def run_warp(block, memory, barrier, warp):
            cuda.gridDim = SimpleNamespace(x=grid[0], y=grid[1])
            cuda.blockDim = SimpleNamespace(x=32, y=warp_count)
            cuda.blockIdx = SimpleNamespace(x=block[0], y=block[1])
            cuda.threadIdx = SimpleNamespace(x=np.arange(32), y=warp)
            cuda.shared = SimpleNamespace(array=lambda _, dtype: memory.view(dtype))
            cuda.syncthreads = barrier.wait
            with np.errstate(over="ignore"):  # the hash wraps around
                kernel(*pointers)

        with patch.object(kernels, "cuda", cuda), ThreadPoolExecutor(warp_count) as pool:
            for block in np.ndindex(grid):
                memory = np.full(shared_bytes, 0xFF, np.uint8)  # NaN in both formats
                barrier = threading.Barrier(warp_count, timeout=60)
                run_all = pool.map if shared_bytes else map
                list(run_all(partial(run_warp, block, memory, barrier), range(warp_count)))

    def record_graph(self, enqueue):
        return enqueue

    def copy_to_host(self, array):
        return array.copy()

    def synchronize_stream(self):
        pass

    def multiply_matrices(self, left, right, product):
        product[...] = left.astype(np.float32) @ right.astype(np.float32)
