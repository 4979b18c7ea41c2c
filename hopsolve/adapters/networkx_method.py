"""hopsolve as the `method=` of networkx's `traveling_salesman_problem`."""

from threading import Event
from typing import Any, Unpack

import numpy as np

from hopsolve.adapters.interruption import raise_if_interrupted
from hopsolve.common.errors import HopsolveError
from hopsolve.core.options import OptionValues
from hopsolve.problems.graphs import to_weighted_graph
from hopsolve.problems.labels import Label
from hopsolve.problems.tsp import TSP
from hopsolve.solver import solve


def tsp_method(
    graph: Any,
    weight: str = "weight",
    *,
    cancel: Event | None = None,
    **options: Unpack[OptionValues],
) -> list[Label]:
    """Find a short cycle through all nodes, along the graph's own edges.

    Args:
        graph: A networkx graph.
        weight: The edge attribute that holds the length.
        cancel: An event that ends the solve with the best cycle so far.
        **options: As in `hopsolve.solve`.

    Returns:
        The nodes in order, with the first repeated at the end.

    Raises:
        HopsolveError: No cycle was found.
        KeyboardInterrupt: Ctrl-C ended the solve.
    """
    edges = to_weighted_graph(graph, weight)
    matrix = np.full((len(edges.nodes),) * 2, np.inf)
    np.minimum.at(matrix, (edges.tails, edges.heads), edges.weights)
    matrix = matrix if edges.directed else np.minimum(matrix, matrix.T)
    problem = TSP.from_matrix(matrix, labels=edges.nodes, missing=np.inf, directed=edges.directed)
    result = solve(problem, cancel=cancel, **options)
    raise_if_interrupted(result, cancel)
    if result.labels is None:
        raise HopsolveError(result.message)
    return [*result.labels, result.labels[0]]
