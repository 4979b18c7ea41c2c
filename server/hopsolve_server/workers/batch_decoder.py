"""Admit and decode the problems of a batch."""

from typing import NamedTuple, cast

import numpy as np

from hopsolve.common.errors import InputError
from hopsolve.core.options import Options
from hopsolve.problems.base import Problem
from hopsolve.problems.tsp import TSP
from hopsolve.v1 import problem_pb2
from hopsolve.v1.codec.fields import PACKED_DTYPES
from hopsolve.v1.codec.problems import decode_problem
from hopsolve_server.config import MIB, Limits
from hopsolve_server.workers.admission import check_solve

MAX_TEMPLATE_BYTES = 4096  # of a template's coordinates, and of the rest of its message
MAX_TEMPLATES = 256


class Template(NamedTuple):
    tour: TSP
    estimated_bytes: int  # of its solve


class BatchDecoder:
    """A small tour that differs from an earlier one only in its points is a copy of that one.

    The full decoding and admission would take a sixth as long as its solve.
    """

    def __init__(self, options: Options, request_bytes: int, limits: Limits) -> None:
        self.options = options
        self.request_bytes = request_bytes
        self.limits = limits
        self.templates: dict[tuple[int, bytes], Template] = {}

    def decode_item(self, message: problem_pb2.Problem, retained_bytes: int) -> Problem:
        """Raise InputError if the problem is invalid or exceeds a limit, as in `check_solve`."""
        table = message.tsp.coordinates
        key = None
        if 0 < len(data := table.float64) <= MAX_TEMPLATE_BYTES:
            table.float64 = b""
            key = len(data), message.SerializeToString()
            template = self.templates.get(key)
            if template and (tour := self.copy_template(template, data, retained_bytes)):
                return tour
            table.float64 = data
        estimated_bytes = check_solve(
            message, self.options, self.request_bytes, self.limits, retained_bytes
        )
        problem = decode_problem(message)
        has_capacity = len(self.templates) < MAX_TEMPLATES
        if key and has_capacity and len(key[1]) <= MAX_TEMPLATE_BYTES and not problem.has_prizes:
            self.templates[key] = Template(cast(TSP, problem), estimated_bytes)
        return problem

    def copy_template(self, template: Template, data: bytes, retained_bytes: int) -> TSP | None:
        """Return None in case of an error, which the full decoding then describes."""
        if retained_bytes + template.estimated_bytes > self.limits.max_memory_mib * MIB:
            return None
        points = np.frombuffer(data, PACKED_DTYPES["float64"]).reshape(template.tour.size, -1)
        try:
            return template.tour._replace_points(points)
        except InputError:
            return None
