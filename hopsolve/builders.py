"""Builders for five classic problems. Each returns a QuadraticModel."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from hopsolve.common.arrays import get_input_epsilon
from hopsolve.common.errors import InputError
from hopsolve.common.validation import check_count, check_number
from hopsolve.problems.binary import MaxCut
from hopsolve.problems.constraints import Constraint, ConstraintArrays
from hopsolve.problems.labels import Label
from hopsolve.problems.model import QuadraticModel
from hopsolve.problems.tables import MAX_MAGNITUDE
from hopsolve.problems.term_sources import (
    is_graph,
    read_linear_terms,
    read_objective_terms,
)
from hopsolve.problems.terms import MAX_VARIABLES, Terms


def graph_colouring(graph: Any, colours: int) -> QuadraticModel:
    """Minimise the number of edges whose nodes have the same colour; 0 is a proper colouring.

    Args:
        graph: A graph in any form that `MaxCut` accepts. Weights and loops are ignored.
        colours: The number of colours.

    Returns:
        A model whose variable (node, colour) is 1 if the node has that 0-based colour.

    Raises:
        InputError: `colours` is less than 1, or there would be too many variables.
    """
    edges, nodes = read_unweighted_edges(graph)
    check_count("colours", colours, maximum=MAX_VARIABLES // max(len(nodes), 1))
    rows = (edges.rows[:, None] * colours + np.arange(colours)).ravel()
    columns = (edges.columns[:, None] * colours + np.arange(colours)).ravel()
    groups = {node: [(node, colour) for colour in range(colours)] for node in nodes}
    return QuadraticModel(
        quadratic=Terms(rows, columns, np.ones(len(rows), np.int64)),
        constraints={f"colour {node!r}": Constraint.one_hot(groups[node]) for node in nodes},
        labels=[variable for group in groups.values() for variable in group],
        name="graph colouring",
    )


def independent_set(graph: Any, values: Any = None) -> QuadraticModel:
    """Maximise the total value of a set of nodes of which no two are adjacent.

    Args:
        graph: A graph in any form that `MaxCut` accepts. Weights and loops are ignored.
        values: The nodes' values, as a vector or as a dict or Series by node; 1 by default.

    Returns:
        A model with one variable per node, which is 1 if the node is selected.
    """
    edges, nodes = read_unweighted_edges(graph)
    index_pairs = zip(edges.rows.tolist(), edges.columns.tolist(), strict=True)
    pairs = [(nodes[row], nodes[column]) for row, column in index_pairs]
    return QuadraticModel(
        read_linear_terms([1] * len(nodes) if values is None else values, nodes, "values"),
        constraints={
            f"edge {pair!r}": Constraint(dict.fromkeys(pair, 1), "<=", 1) for pair in pairs
        },
        sense="maximize",
        labels=nodes,
        name="independent set",
    )


def graph_bisection(graph: Any) -> QuadraticModel:
    """Minimise the weight of the edges between two halves of a graph.

    Args:
        graph: A graph in any form that `MaxCut` accepts.

    Returns:
        A model with one variable per node: its side. Side 1 has `node_count // 2` nodes.
    """
    cut = MaxCut(graph)
    return QuadraticModel(
        quadratic=cut.to_binary_costs().scale_by(-1).terms,
        constraints={"balance": Constraint(dict.fromkeys(cut.labels, 1), "==", cut.size // 2)},
        labels=cut.labels,
        name="graph bisection",
    )


def knapsack(
    values: Any, weights: Any, capacity: float, *, labels: Iterable[Label] | None = None
) -> QuadraticModel:
    """Maximise the value of the selected items, whose weight must not exceed a capacity.

    Args:
        values: The items' values, as a vector or as a dict or Series by label.
        weights: The items' weights, in the same forms.
        capacity: The maximum total weight.
        labels: The items, in order. By default, the keys or indices of `values`.

    Returns:
        A model with one variable per item, and the constraint "capacity".

    Raises:
        InputError: `capacity` is negative, or an item has no weight.
    """
    check_number("capacity", capacity, minimum=0, maximum=MAX_MAGNITUDE)
    value_terms, _, items = read_objective_terms(values, None, labels, ("values", ""))
    weight_terms = read_linear_terms(weights, items, "weights")
    if len(weight_terms.values) != len(items):
        raise InputError(f"has {len(weight_terms.values)} values for {len(items)} items", "weights")
    constraints = ConstraintArrays(
        names=("capacity",),
        terms=weight_terms._replace(rows=np.zeros(len(items), np.int64)),
        lower=-np.inf,
        upper=capacity,
        precisions=max(get_input_epsilon(weights), get_input_epsilon(capacity)),
    )
    return QuadraticModel(
        value_terms, None, constraints, sense="maximize", labels=items, name="knapsack"
    )


def portfolio(
    covariance: Any,
    count: int,
    returns: Any = None,
    *,
    risk_aversion: float = 1,
    labels: Iterable[Label] | None = None,
) -> QuadraticModel:
    """Select `count` assets, to minimise risk_aversion · xᵀ covariance x − returns · x.

    Args:
        covariance: The covariance matrix, in any form that `QUBO` accepts.
        count: The number of assets to select.
        returns: The expected returns, as a vector or as a dict or Series by label; 0 by default.
        risk_aversion: The factor on the variance.
        labels: The assets, in order. By default, those that the inputs name, or indices.

    Returns:
        A model with one variable per asset, and the constraint "count".

    Raises:
        InputError: `count` exceeds the number of assets, or `risk_aversion` is negative.
    """
    check_number("risk_aversion", risk_aversion, minimum=0, maximum=MAX_MAGNITUDE)
    return_terms, risk_terms, assets = read_objective_terms(
        returns, covariance, labels, ("returns", "covariance")
    )
    check_count("count", count, minimum=0, maximum=len(assets))
    return QuadraticModel(
        return_terms.scale_by(-1),
        risk_terms.scale_by(risk_aversion),
        {"count": Constraint(dict.fromkeys(assets, 1), "==", count)},
        labels=assets,
        name="portfolio",
    )


def read_unweighted_edges(graph: Any) -> tuple[Terms, Sequence[Label]]:
    """Return each edge once, without loops, and the nodes."""
    if is_graph(graph):
        cut = MaxCut(dict.fromkeys(graph.edges(), 1), labels=graph)
    else:
        cut = MaxCut(graph)
    return cut.form.pairs, cut.labels
