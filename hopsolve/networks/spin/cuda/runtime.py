"""The GPU, through CuPy: its arrays, kernel launches, matrix products and CUDA graphs."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, cached_property
from threading import RLock
from typing import Any

import cupy
import numpy as np
from nvmath import CudaDataType
from nvmath.bindings import cublas

from hopsolve.common.errors import InputError
from hopsolve.networks.spin.cuda.compiler import Signature, load_or_compile_kernel
from hopsolve.networks.spin.cuda.words import WARP_SIZE

MIN_CAPABILITY = (8, 0)  # for the minimum and maximum of float16 pairs
MAX_DYNAMIC_SHARED_BYTES = 8  # the index of that CUfunction_attribute
CUBLAS_WORKSPACE_BYTES = 2**25  # without one, cuBLAS allocates inside a graph
CUBLAS_TYPES = {np.float16: CudaDataType.CUDA_R_16F, np.float32: CudaDataType.CUDA_R_32F}
ONE = np.ones(1, np.float32)
ZERO = np.zeros(1, np.float32)


def convert_arguments(arguments: tuple[Any, ...]) -> tuple[tuple[Any, ...], Signature]:
    """Return a kernel's arguments, with int32 for Python's integers, and their signature."""
    converted = tuple(np.int32(value) if isinstance(value, int) else value for value in arguments)
    return converted, tuple((value.dtype, not isinstance(value, np.generic)) for value in converted)


class Gpu:
    """The first visible CUDA device. Use it only inside `use_stream`.

    Attributes:
        arrays: The module that creates its arrays, with numpy's interface.
        shared_bytes: The most shared memory that one block can have.
    """

    arrays: Any = cupy

    def __init__(self) -> None:
        try:
            properties = cupy.cuda.runtime.getDeviceProperties(0)
        except cupy.cuda.runtime.CUDARuntimeError as error:
            raise InputError(
                f"cuda requires an NVIDIA GPU with a driver for CUDA 13, and found none ({error})",
                "device",
            ) from error
        self.name: str = properties["name"].decode()
        self.capability = properties["major"], properties["minor"]
        if self.capability < MIN_CAPABILITY:
            raise InputError(
                "cuda requires compute capability {}.{} or later, but the {} has {}.{}".format(
                    *MIN_CAPABILITY, self.name, *self.capability
                ),
                "device",
            )
        self.multiprocessor_count: int = properties["multiProcessorCount"]
        self.shared_bytes: int = properties["sharedMemPerBlockOptin"]
        self.memory_bytes: int = properties["totalGlobalMem"]
        with cupy.cuda.Device(0):
            self.stream = cupy.cuda.Stream(non_blocking=True)
        self.lock = RLock()
        self.functions: dict[tuple[Callable[..., None], Signature], Any] = {}

    @contextmanager
    def use_stream(self) -> Iterator[None]:
        """Queue this thread's work on the GPU's stream, which other threads wait for meanwhile."""
        try:
            with self.lock, cupy.cuda.Device(0), self.stream:
                yield
        except cupy.cuda.memory.OutOfMemoryError as error:
            raise InputError(
                f"the problem does not fit into the free memory of the {self.name}, which has "
                f"{self.memory_bytes / 2**30:.0f} GiB in all; use cpu ({error})",
                "device",
            ) from None

    def load_function(self, kernel: Callable[..., None], signature: Signature) -> Any:
        cubin, name = load_or_compile_kernel(kernel, signature, self.capability)
        module = cupy.cuda.Module()
        module.load(cubin)
        function = module.get_function(name)
        cupy.cuda.driver.funcSetAttribute(function.ptr, MAX_DYNAMIC_SHARED_BYTES, self.shared_bytes)
        return function

    def launch_kernel(
        self,
        kernel: Callable[..., None],
        grid: tuple[int, int],
        warp_count: int,
        *arguments: Any,
        shared_bytes: int = 0,
    ) -> None:
        """Queue `kernel` on `grid` blocks of `warp_count` warps. Arrays must be contiguous."""
        arguments, signature = convert_arguments(arguments)
        if (kernel, signature) not in self.functions:
            self.functions[kernel, signature] = self.load_function(kernel, signature)
        function = self.functions[kernel, signature]
        function((*grid, 1), (WARP_SIZE, warp_count, 1), arguments, shared_mem=shared_bytes)

    def record_graph(self, enqueue: Callable[[], None]) -> Callable[[], None]:
        """Return a function that queues the launches of `enqueue` as one CUDA graph."""
        self.stream.begin_capture()
        try:
            enqueue()
        finally:
            graph = self.stream.end_capture()
        return lambda: graph.launch(self.stream)

    @cached_property
    def cublas_handle(self) -> int:
        self.workspace = cupy.empty(CUBLAS_WORKSPACE_BYTES, np.uint8)
        handle = cublas.create()
        cublas.set_stream(handle, self.stream.ptr)
        cublas.set_workspace(handle, self.workspace.data.ptr, self.workspace.nbytes)
        return handle

    def multiply_matrices(self, left: Any, right: Any, product: Any) -> None:
        """Queue a product that sums in float32. `cupy.matmul` cannot be part of a CUDA graph."""

        def describe_matrix(matrix: Any) -> tuple[int, int, int]:
            return matrix.data.ptr, CUBLAS_TYPES[matrix.dtype.type], matrix.shape[1]

        # cuBLAS is column-major, so it sees the transposes: productᵀ = rightᵀ · leftᵀ.
        cublas.gemm_ex(
            self.cublas_handle,
            cublas.Operation.N,
            cublas.Operation.N,
            right.shape[1],
            *left.shape,
            ONE.ctypes.data,
            *describe_matrix(right),
            *describe_matrix(left),
            ZERO.ctypes.data,
            *describe_matrix(product),
            cublas.ComputeType.COMPUTE_32F,
            cublas.GemmAlgo.DEFAULT,
        )

    def copy_to_host(self, array: Any) -> Any:
        return array.get()

    def synchronize_stream(self) -> None:
        self.stream.synchronize()


@cache
def get_gpu() -> Gpu:
    """Return this process's GPU, or raise InputError with the reason why there is none."""
    return Gpu()


def release_unused_memory() -> None:
    """Return the blocks that CuPy keeps for reuse to the GPU, for other processes."""
    if get_gpu.cache_info().currsize:
        with get_gpu().use_stream():
            cupy.get_default_memory_pool().free_all_blocks()
