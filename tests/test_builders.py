from itertools import combinations

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import hopsolve as hs
from hopsolve import builders


def test_graph_colouring_minimises_conflicts():
    graph = nx.petersen_graph()
    result = hs.solve(builders.graph_colouring(graph, 3), seed=1)
    colours = dict(pair for pair, value in result.labels.items() if value)
    assert result.objective == 0
    assert result.status == "optimal"
    assert all(colours[a] != colours[b] for a, b in graph.edges)
    assert hs.solve(builders.graph_colouring(nx.complete_graph(5), 3), seed=1).objective == 2


@pytest.mark.parametrize("attribute", [None, "value"])
def test_independent_set_matches_clique_of_complement(attribute):
    graph = nx.gnm_random_graph(45, 150, 0)
    values = {node: 1 + node % 7 for node in graph}
    complement = nx.complement(graph)
    nx.set_node_attributes(complement, values, "value")
    _, expected = nx.max_weight_clique(complement, attribute)
    model = builders.independent_set(graph, values if attribute else None)
    assert hs.solve(model, seed=1).objective == expected


def test_graph_bisection_matches_enumeration():
    graph = nx.gnm_random_graph(13, 30, 0)
    result = hs.solve(builders.graph_bisection(graph), seed=1)
    assert result.objective == min(nx.cut_size(graph, half) for half in combinations(graph, 6))
    assert sum(result.solution) == 6
    assert hs.solve(builders.graph_bisection(nx.barbell_graph(100, 0)), seed=1).objective == 1


def test_knapsack_matches_dynamic_programming():
    values, weights = np.random.default_rng(0).integers(1, 100, (2, 60))
    optima = np.zeros(1001, int)
    for value, weight in zip(values, weights, strict=True):
        optima[weight:] = np.maximum(optima[weight:], optima[:-weight] + value)
    assert hs.solve(builders.knapsack(values, weights, 1000), seed=1).objective == optima[-1]


def test_knapsack_matches_weights_by_label():
    model = builders.knapsack({"a": 3, "b": 5}, {"b": 2, "a": 1}, 2)
    assert hs.solve(model).labels == {"a": 0, "b": 1}


@pytest.mark.parametrize("convert", [np.asarray, list, pd.Series, lambda a: dict(enumerate(a))])
@pytest.mark.parametrize(("capacity", "expected"), [(0.6, 3), (0.59999, 2)])
def test_knapsack_allows_for_float32_rounding(convert, capacity, expected):
    model = builders.knapsack([1, 1, 1], convert(np.float32([0.1, 0.2, 0.3])), capacity)
    result = hs.solve(model, prove=True, seed=1)
    assert result.objective == expected
    assert result.status == "optimal"


def test_portfolio_matches_enumeration():
    rng = np.random.default_rng(0)
    covariance = np.cov(rng.normal(size=(14, 30)))
    returns = rng.random(14)
    expected = min(
        2 * covariance[assets][:, assets].sum() - returns[assets].sum()
        for assets in map(list, combinations(range(14), 4))
    )
    result = hs.solve(builders.portfolio(covariance, 4, returns, risk_aversion=2), seed=1)
    assert result.objective == pytest.approx(expected)
    assert sum(result.solution) == 4


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: builders.knapsack([1, 2], [1], 3), "weights: has 1 values for 2"),
        (lambda: builders.portfolio(np.eye(3), 4), "count: must be from 0 to 3"),
        (lambda: builders.graph_colouring(nx.path_graph(2), 0), "colours: must be from 1"),
    ],
)
def test_invalid_input_names_parameter(build, message):
    with pytest.raises(hs.InputError, match=message):
        build()
