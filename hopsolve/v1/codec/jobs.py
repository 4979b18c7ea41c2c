"""A job's labels to and from the Naming message, so that any process can show its result."""

import math

import numpy as np

from hopsolve.problems.base import Problem
from hopsolve.problems.graphs import ShortestPaths
from hopsolve.v1 import jobs_pb2, problem_pb2
from hopsolve.v1.codec.names import decode_names, encode_names
from hopsolve.v1.codec.problems import PROBLEM_CODECS, decode_problem
from hopsolve.v1.codec.tours import decode_tsp


def encode_naming(problem: Problem, naming: jobs_pb2.Naming) -> None:
    naming.labels_json = encode_names(problem.labels)
    if encode_other_names := PROBLEM_CODECS[problem.kind].encode_naming:
        encode_other_names(problem, naming)


def mark_as_validated(problem: problem_pb2.Problem) -> None:
    """Keep a stored job's matrix as it was accepted, even by a version without `missing`."""
    if problem.tsp.HasField("matrix") and not problem.tsp.HasField("missing"):
        problem.tsp.missing = math.inf


def decode_submitted_problem(request: jobs_pb2.SubmitJobRequest) -> Problem:
    """Return the problem with the submitter's labels and, for a graph, its shortest paths."""
    mark_as_validated(request.problem)
    problem = decode_problem(request.problem)
    naming = request.naming
    attributes: dict[str, object] = {"name": request.problem.name}
    if naming.labels_json:
        attributes["labels"] = tuple(decode_names(naming.labels_json))
    if naming.locations_json:
        attributes["locations"] = tuple(decode_names(naming.locations_json))
    if naming.nodes_json:
        previous = np.frombuffer(naming.previous, "<i4").reshape(problem.size, -1)
        attributes["paths"] = ShortestPaths(
            decode_names(naming.nodes_json), np.array(naming.stops), previous
        )
    if naming.HasField("display"):
        attributes["display"] = decode_tsp(naming.display, None)
    vars(problem).update(attributes)  # the problem is frozen, but not yet shared
    return problem
