import networkx as nx

import hopsolve as hs


def test_zero_and_negative_weights_are_edge_lengths():
    graph = nx.complete_graph(6)
    nx.set_edge_attributes(graph, 5, "weight")
    for node in range(6):
        graph.edges[node, (node + 2) % 6]["weight"] = 0
    graph.edges[0, 1]["weight"] = -1
    cycle = hs.tsp_method(graph, seed=1)
    assert nx.path_weight(graph, cycle, "weight") == 4
