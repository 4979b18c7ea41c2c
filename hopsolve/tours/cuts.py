"""Valid inequalities on the edges of a tour."""

from typing import NamedTuple

from hopsolve.jit.types import Flags, Ints


class Cut(NamedTuple):
    """Σ non-teeth − Σ teeth ≥ rhs, over the edges with exactly one end inside a set of nodes."""

    is_inside: Flags  # (nodes,)
    teeth: Ints  # (teeth, 2) node pairs; none for a subtour constraint
    rhs: int
