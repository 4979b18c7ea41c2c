import numpy as np
import pytest

import hopsolve as hs
from hopsolve.core.options import Options
from hopsolve.v1 import problem_pb2
from hopsolve.v1.codec.problems import encode_problem
from hopsolve_server.config import MIB, Limits
from hopsolve_server.workers.batch_decoder import BatchDecoder

POINTS = np.random.default_rng(0).random((2, 6, 2))


def encode_points(points):
    message = problem_pb2.Problem()
    encode_problem(hs.TSP.from_points(POINTS[0]), message)
    message.tsp.coordinates.float64 = points.astype("<f8").tobytes()
    return message


@pytest.fixture
def decoder():
    """A decoder with a template whose distances have been computed."""
    limits = Limits(max_seconds=10, max_memory_mib=200, max_size={})
    decoder = BatchDecoder(Options(threads=1), 1000, limits)
    decoder.decode_item(encode_points(POINTS[0]), 0).distance_matrix()
    return decoder


def test_a_copy_has_its_own_distances(decoder):
    tour = decoder.decode_item(encode_points(POINTS[1]), 0)
    assert len(decoder.templates) == 1
    assert np.array_equal(tour.distance_matrix(), hs.TSP.from_points(POINTS[1]).distance_matrix())


def test_a_copys_points_are_validated(decoder):
    with pytest.raises(hs.InputError, match=r"problem\.tsp\.coordinates: city 0 .* nan"):
        decoder.decode_item(encode_points(POINTS[1] * np.nan), 0)


def test_a_copy_is_subject_to_the_memory_limit(decoder):
    with pytest.raises(hs.InputError, match="--max-memory-mib"):
        decoder.decode_item(encode_points(POINTS[1]), 199 * MIB)
