"""Array aliases and scalar casts for kernels."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Ints = NDArray[np.int32]
Indices = NDArray[np.uint32]  # unsigned, so that hot loops skip the check for negative indices
Flags = NDArray[np.bool_]
Keys = NDArray[np.uint64]
# Scalar casts, typed loosely because kernels mix them freely with Python's numbers. Passing a
# kernel function a bare literal would compile it once more, for that very value.
boolean: Any = np.bool_
f32: Any = np.float32
i32: Any = np.int32
i64: Any = np.int64
u64: Any = np.uint64
