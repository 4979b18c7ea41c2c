"""Solve a batch within one `--max-seconds` and one `--max-memory-mib`."""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace

from hopsolve.batch import SmallTourSolver
from hopsolve.cluster.executors import ClusterUnavailableError
from hopsolve.common.errors import HopsolveError, InputError
from hopsolve.core.batch import create_unsolved_result
from hopsolve.core.options import Options
from hopsolve.core.result import Result
from hopsolve.problems.base import Problem
from hopsolve.v1 import problem_pb2, solver_pb2
from hopsolve.v1.codec.batch import encode_unsolved_result
from hopsolve.v1.codec.options import decode_options
from hopsolve.v1.codec.results import encode_result_fields
from hopsolve_server.config import Limits
from hopsolve_server.errors import describe_error
from hopsolve_server.telemetry import logger
from hopsolve_server.workers.admission import BYTES_PER_BATCH_ITEM, check_batch
from hopsolve_server.workers.batch_decoder import BatchDecoder
from hopsolve_server.workers.cancellation import Cancellation
from hopsolve_server.workers.devices import select_device

MAX_GROUP_PROBLEMS = 128
MAX_GROUPED_SIZE = 100  # a larger problem ends its group, so that only one is in memory
MEMORY_PER_RESULT_BYTE = 6  # a one-byte varint takes four in memory, and is then serialised

Solve = Callable[[Problem, Options, float], Result]  # the float is the seconds already used


class BatchRunner:
    """Decodes, solves and encodes a group of problems at a time.

    The kernels evict the codec from the CPU's caches, so alternating the two for each small
    problem would make the codec several times slower.
    """

    def __init__(
        self,
        request: solver_pb2.SolveBatchRequest,
        request_bytes: int,
        limits: Limits,
        cancel: Cancellation,
    ) -> None:
        self.request = request
        self.limits = limits
        self.cancel = cancel
        self.options = decode_options(request.options)
        check_batch(len(request.problems), self.options, request_bytes, limits)
        self.decoder = BatchDecoder(self.options, request_bytes, limits)
        self.options_by_device: dict[str, Options] = {}
        self.retained_bytes = BYTES_PER_BATCH_ITEM * len(request.problems)
        self.start_time = time.monotonic()
        # A cluster or a GPU is the handler's concern.
        is_local = not limits.cluster and self.options.device in (None, "cpu")
        self.small_tours = SmallTourSolver(self.options, cancel) if is_local else None

    def solve_problems(self, solve: Solve) -> solver_pb2.SolveBatchResponse:
        self.cancel.start_enforcing()
        response = solver_pb2.SolveBatchResponse()
        messages = iter(self.request.problems)
        while group := list(self.decode_group(messages)):
            results = [
                item if isinstance(item, Result) else self.solve_problem(item, solve)
                for item in group
            ]
            for result in results:
                if result.problem is None:
                    encoded = encode_unsolved_result(result)
                    response.results.append(encoded)
                else:
                    encoded = response.results.add(**encode_result_fields(result, result.problem))
                self.retained_bytes += MEMORY_PER_RESULT_BYTE * encoded.ByteSize()
        return response

    def decode_group(self, messages: Iterator[problem_pb2.Problem]) -> Iterator[Problem | Result]:
        """Yield the next problems, with a Result in place of each that is not to be solved."""
        max_count = 1 if self.options.samples else MAX_GROUP_PROBLEMS
        for _, message in zip(range(max_count), messages, strict=False):
            if self.cancel.is_set():
                yield self.create_cancelled_result()
                continue
            try:
                problem = self.decoder.decode_item(message, self.retained_bytes)
            except Exception as error:
                yield self.create_error_result(error)
                continue
            yield problem
            if problem.size > MAX_GROUPED_SIZE:
                return

    def solve_problem(self, problem: Problem, solve: Solve) -> Result:
        if self.cancel.is_set():
            return self.create_cancelled_result()
        try:
            result = self.solve_small_tour(problem) or self.solve_on_device(problem, solve)
        except ClusterUnavailableError:  # no problem's fault, and the client may retry
            raise
        except Exception as error:
            return self.create_error_result(error)
        return self.cancel.report_exceeded_limit(result)

    def solve_small_tour(self, problem: Problem) -> Result | None:
        try:
            return self.small_tours.try_solve(problem) if self.small_tours else None
        except InputError:  # `solve` raises it again, with the path of the field
            return None

    def solve_on_device(self, problem: Problem, solve: Solve) -> Result:
        device = select_device(problem, self.options, self.limits)
        if device not in self.options_by_device:
            self.options_by_device[device] = replace(self.options, device=device)
        used_seconds = time.monotonic() - self.start_time
        return solve(problem, self.options_by_device[device], used_seconds)

    def create_cancelled_result(self) -> Result:
        result = create_unsolved_result(None, self.options, "cancelled")
        return self.cancel.report_exceeded_limit(result)

    def create_error_result(self, error: Exception) -> Result:
        if not isinstance(error, HopsolveError):
            logger.error("solve failed", exc_info=error)
        return create_unsolved_result(None, self.options, "error", describe_error(error))
