import networkx as nx
import pytest

import hopsolve as hs
from hopsolve.v1.codec.fields import encode_table
from hopsolve.v1.codec.jobs import decode_submitted_problem
from hopsolve.v1.codec.problems import decode_problem
from hopsolve.v1.jobs_pb2 import SubmitJobRequest

GRAPH = nx.grid_2d_graph(3, 3)
nx.set_edge_attributes(GRAPH, {edge: 2 + k for k, edge in enumerate(GRAPH.edges)}, "weight")


def test_stored_matrix_without_missing_is_read_as_written():
    matrix = nx.to_numpy_array(GRAPH)
    request = SubmitJobRequest()
    encode_table(matrix, request.problem.tsp.matrix)
    with pytest.raises(hs.InputError, match="missing"):
        decode_problem(request.problem)
    assert (decode_submitted_problem(request).matrix == matrix).all()
