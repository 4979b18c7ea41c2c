"""Connected components of an edge list."""

import numpy as np
lazy from scipy.sparse import coo_array
lazy from scipy.sparse.csgraph import connected_components

from hopsolve.jit.types import Ints


def label_components(pairs: Ints, node_count: int) -> Ints:
    """Return each node's component, numbered from 0, under the undirected (edges, 2) `pairs`."""
    entries = np.ones(len(pairs), np.bool_), (pairs[:, 0], pairs[:, 1])
    adjacency = coo_array(entries, shape=(node_count, node_count))
    return connected_components(adjacency, directed=False)[1].astype(np.int32)
