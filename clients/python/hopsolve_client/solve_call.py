"""One remote solve: its request and its events. Both clients use it."""

from dataclasses import replace

from hopsolve.core.options import OptionValues
from hopsolve.core.result import Progress, Result
from hopsolve.problems.base import Problem, check_problem
from hopsolve.v1 import result_pb2, solver_pb2
from hopsolve.v1.codec.fields import encode_duration
from hopsolve.v1.codec.options import encode_option_values
from hopsolve.v1.codec.problems import encode_problem
from hopsolve.v1.codec.results import ResultDecoder

BACKGROUND_INTERVAL_SECONDS = 0.25  # without `progress`, improvements serve only Ctrl-C


class SolveCall:
    def __init__(self, problem: Problem, options: OptionValues, progress: Progress | None) -> None:
        check_problem(problem)
        self.request = solver_pb2.StreamSolveRequest(
            options=encode_option_values(options, problem),
            interval=None if progress else encode_duration(BACKGROUND_INTERVAL_SECONDS),
        )
        encode_problem(problem, self.request.problem)
        self.progress = progress
        self.decoder = ResultDecoder(problem)
        self.latest: result_pb2.Result | None = None
        self.trace: list[result_pb2.TracePoint] = []

    def handle_event(self, event: solver_pb2.StreamSolveResponse) -> None:
        if event.HasField("result"):
            self.latest = event.result
            self.trace = list(event.result.trace)
        elif event.HasField("improvement"):
            self.latest = event.improvement
            # Copied, as a submessage keeps its parent message alive.
            self.trace += [
                result_pb2.TracePoint(seconds=point.seconds, objective=point.objective)
                for point in event.improvement.trace
            ]
            if self.progress:
                self.progress(self.get_result())

    def get_result(self) -> Result:
        assert self.latest is not None
        return self.decoder.decode_result(self.latest, self.trace)

    def get_cancelled_result(self) -> Result:
        return replace(self.get_result(), stopped_by="cancelled")
