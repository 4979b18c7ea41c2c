"""The numba layer: decorators, the kernel cache, SIMD vectors and kernel data structures."""
