"""The values that each variable of a model can take: 0 or 1, -1 or 1, or a range of integers."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hopsolve.common.arrays import make_read_only, to_numeric_array
from hopsolve.common.errors import InputError, quote_value
from hopsolve.problems.labels import Label, LabelIndex

MAX_BOUND = 2**31 - 1
MAX_PRODUCT = 2**53  # of two variables' values, so that it is exact as a float

type Integers = NDArray[np.int64]


class Domains(NamedTuple):
    """Variable i is an integer from `lower[i]` to `upper[i]`, and not 0 if `is_spin[i]`."""

    lower: Integers
    upper: Integers
    is_spin: NDArray[np.bool_]

    @classmethod
    @lru_cache  # every evaluation of a solution asks for these read-only views
    def from_values(cls, values: tuple[int, int], size: int) -> Domains:
        """Return `size` domains that are all (0, 1) or all (-1, 1)."""
        lower, upper = (np.broadcast_to(np.int64(value), size) for value in values)
        return cls(lower, upper, np.broadcast_to(values[0] == -1, size))

    @property
    def is_binary(self) -> NDArray[np.bool_]:
        """Whether a variable can only be 0 or 1, so that it equals its square."""
        return (self.lower >= 0) & (self.upper <= 1)

    @property
    def magnitudes(self) -> Integers:
        """Each variable's maximum absolute value, or 1 if that is greater."""
        return np.maximum(np.maximum(-self.lower, self.upper), 1)

    def find_invalid_values(self, state: NDArray[Any]) -> NDArray[np.bool_]:
        is_valid = (self.lower <= state) & (state <= self.upper) & ~(self.is_spin & (state == 0))
        return ~(is_valid & (state == state.round()) if state.dtype.kind == "f" else is_valid)

    def select_variables(self, indices: Any) -> Domains:
        return Domains._make(array[indices] for array in self)

    def describe_domain(self, index: int) -> str:
        lower = self.lower[index]
        upper = self.upper[index]
        if self.is_spin[index] or upper == lower + 1:
            return f"{lower} or {upper}"
        return f"{lower}" if lower == upper else f"an integer from {lower} to {upper}"

    def compute_product_ranges(self, first: Any, second: Any) -> tuple[Integers, Integers]:
        """Return the minimum and the maximum of each x[first[k]] · x[second[k]]."""
        bounds = (self.lower, self.upper)
        corners = [left[first] * right[second] for left in bounds for right in bounds]
        minima = np.minimum.reduce(corners)
        return np.where(first == second, minima.clip(0), minima), np.maximum.reduce(corners)

    def check_products(
        self, first: Any, second: Any, labels: Sequence[Label], parameter: str
    ) -> None:
        """Raise InputError if some x[first[k]] · x[second[k]] can exceed MAX_PRODUCT."""
        magnitudes = self.magnitudes
        if magnitudes.max(initial=1) ** 2 <= MAX_PRODUCT:
            return
        products = magnitudes[first] * magnitudes[second]
        if products.max(initial=0) > MAX_PRODUCT:
            index = products.argmax()
            raise InputError(
                f"the product of {quote_value(labels[first[index]])} and "
                f"{quote_value(labels[second[index]])} can reach {products[index]:.3g}, past the "
                "limit of 2^53. Tighten their bounds",
                parameter,
            )


def read_domains(bounds: Any, spins: Iterable[Label] | None, labels: Sequence[Label]) -> Domains:
    """Validate the `bounds` and `spins` of a QuadraticModel. Fractional bounds round inward."""
    if bounds is None and spins is None:
        return Domains.from_values((0, 1), len(labels))
    if isinstance(spins, str) or not isinstance(spins, Iterable | None):
        raise InputError(f"must be a list of variables, not {quote_value(spins)}", "spins")
    label_index = LabelIndex(labels, "variable")
    lower, upper = read_bounds({} if bounds is None else bounds, label_index)
    is_spin = np.zeros(len(labels), np.bool_)
    is_spin[label_index.get_indices(() if spins is None else spins, "spins")] = True
    is_conflict = is_spin & ((upper != 1) | ((lower != 0) & (lower != -1)))
    lower[is_spin] = -1
    for is_invalid, reason in (
        (is_conflict, "is a spin, so its bounds are -1 and 1"),
        (np.isnan(lower) | np.isnan(upper), "has the bounds {}, which must be numbers"),
        (
            np.isinf(lower) | np.isinf(upper),
            "is unbounded: its bounds are {}. An integer variable needs two finite bounds",
        ),
        (
            np.maximum(-lower, upper) > MAX_BOUND,
            f"has the bounds {{}}, past the limit of ±{MAX_BOUND:,}",
        ),
        (np.ceil(lower) > np.floor(upper), "has the bounds {}, between which there is no integer"),
    ):
        if is_invalid.any():
            index = int(is_invalid.argmax())
            details = reason.format(f"{lower[index]:.15g} and {upper[index]:.15g}")
            raise InputError(f"the variable {quote_value(labels[index])} {details}", "bounds")
    arrays = (np.ceil(lower).astype(np.int64), np.floor(upper).astype(np.int64), is_spin)
    return Domains._make(map(make_read_only, arrays))


def read_bounds(bounds: Any, label_index: LabelIndex) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return writable float arrays, from a pair per variable, or one pair of scalars or vectors."""
    size = len(label_index.labels)
    if hasattr(bounds, "lb"):
        bounds = (bounds.lb, bounds.ub)
    if isinstance(bounds, list) and len(bounds) == size:  # as in scipy.optimize.linprog
        bounds = dict(zip(label_index.labels, bounds, strict=True))
    if isinstance(bounds, tuple) and len(bounds) == 2:
        if size == 2 and all(isinstance(side, tuple) for side in bounds):
            raise InputError(
                "two tuples are ambiguous for two variables. Pass a list of pairs, or a "
                "scipy.optimize.Bounds",
                "bounds",
            )
        lower = broadcast_numbers(bounds[0], size, -np.inf, "bounds")
        return lower, broadcast_numbers(bounds[1], size, np.inf, "bounds")
    if not isinstance(bounds, Mapping):
        raise InputError(
            "must be a dict or a list with a pair (lower, upper) per variable, a tuple (lower, "
            f"upper) for all variables, or a scipy.optimize.Bounds, not {quote_value(bounds)}",
            "bounds",
        )
    for label, pair in bounds.items():
        if not (is_pair(pair)):
            raise InputError(
                f"{quote_value(label)} must have a pair (lower, upper), not {quote_value(pair)}",
                "bounds",
            )
    indices = label_index.get_indices(bounds, "bounds")
    lower = np.zeros(size)
    upper = np.ones(size)
    for side, (array, default) in enumerate(((lower, -np.inf), (upper, np.inf))):
        values = [default if pair[side] is None else pair[side] for pair in bounds.values()]
        array[indices] = broadcast_numbers(values, len(values), default, "bounds")
    return lower, upper


def is_pair(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return value.shape == (2,)
    return isinstance(value, tuple | list) and len(value) == 2


def broadcast_numbers(
    values: ArrayLike | None, count: int, default: float, parameter: str
) -> NDArray[np.float64]:
    """Return `count` floats from a scalar or a vector. None stands for `default`."""
    array = to_numeric_array(default if values is None else values, parameter)
    if array.shape not in ((), (1,), (count,)):
        raise InputError(f"has the shape {array.shape}, but must have {count} values", parameter)
    return np.broadcast_to(array, count).astype(np.float64)
