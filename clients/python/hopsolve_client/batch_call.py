"""One remote batch: its request and its Results. Both clients use it."""

from collections.abc import Iterable

from hopsolve.common.errors import InputError
from hopsolve.core.batch import create_unsolved_result, list_problems
from hopsolve.core.network_settings import Network
from hopsolve.core.options import OptionValues, validate_options
from hopsolve.core.result import Result
from hopsolve.problems.base import Problem, check_problem
from hopsolve.v1 import solver_pb2
from hopsolve.v1.codec.batch import decode_batch_result
from hopsolve.v1.codec.options import encode_options
from hopsolve.v1.codec.problems import encode_problem


class BatchCall:
    def __init__(self, problems: Iterable[Problem], options: OptionValues) -> None:
        self.options = validate_options(options)
        if isinstance(self.options.warm_start, dict):
            raise InputError("must be a list, not a dict, for a batch on a server", "warm_start")
        self.problems = list_problems(problems)
        self.request = solver_pb2.SolveBatchRequest(options=encode_options(self.options))
        self.errors: dict[int, str] = {}
        for index, problem in enumerate(self.problems):
            message = self.request.problems.add()  # stays empty for an invalid item
            try:
                check_problem(problem)
                encode_problem(problem, message)
            except InputError as error:
                message.Clear()
                self.errors[index] = str(error)

    def decode_results(self, response: solver_pb2.SolveBatchResponse) -> list[Result]:
        networks: dict[bytes, Network] = {}
        return [
            create_unsolved_result(problem, self.options, "error", self.errors[index])
            if index in self.errors
            else decode_batch_result(message, problem, self.options, networks)
            for index, (problem, message) in enumerate(
                zip(self.problems, response.results, strict=True)
            )
        ]
