"""Results to and from their messages."""

import math
from collections.abc import Hashable, Sequence
from typing import Any, cast

from hopsolve.core.network_settings import Network
from hopsolve.core.neurons import NeuronMatrix, NeuronState
from hopsolve.core.result import BaselineResult, Result, Sample
from hopsolve.problems.base import Problem
from hopsolve.problems.labels import LabelIndex
from hopsolve.problems.tsp import TSP
from hopsolve.v1 import options_pb2, result_pb2
from hopsolve.v1.codec.fields import decode_duration, decode_enum, encode_enum, split_seconds
from hopsolve.v1.codec.options import decode_network, encode_network
from hopsolve.v1.codec.problems import PROBLEM_CODECS
from hopsolve.v1.codec.tours import encode_visits

Trace = Sequence[result_pb2.TracePoint]


def encode_outcome(outcome: Result | BaselineResult) -> dict[str, Any]:
    """Return the fields that a Result and a BaselineResult share."""
    return {
        "solution": outcome.solution,
        "objective": outcome.objective,
        "bound": outcome.bound,
        "status": encode_enum("status", outcome.status),
        "seconds": split_seconds(outcome.seconds),
        "message": outcome.message,
        "trace": [
            {"seconds": split_seconds(seconds), "objective": value}
            for seconds, value in outcome.trace
        ],
    }


def encode_labels(result: Result, problem: Problem) -> dict[str, Any]:
    """Return the fields for `Result.labels`; none unless the request named something."""
    locations = getattr(problem, "locations", problem.labels)
    is_unnamed = isinstance(problem.labels, range) and isinstance(locations, range)
    if result.solution is None or is_unnamed:
        return {}
    return PROBLEM_CODECS[problem.kind].encode_solution_labels(result.labels)


def encode_terms(terms: dict[str, float]) -> list[dict[str, Any]]:
    return [{"name": name, "value": value} for name, value in terms.items()]


def encode_neurons(neurons: NeuronMatrix) -> result_pb2.NeuronMatrix:
    return result_pb2.NeuronMatrix(
        size=len(neurons.row_labels),
        rows=[row for row, _, _ in neurons.outputs],
        columns=[column for _, column, _ in neurons.outputs],
        outputs=[output for _, _, output in neurons.outputs],
    )


def encode_walk(walk: list[Hashable], problem: Problem) -> list[int]:
    label_index = LabelIndex(problem.labels)
    return [label_index.get_index(city, "walk") for city in walk]


def encode_result(result: Result, problem: Problem) -> result_pb2.Result:
    return result_pb2.Result(**encode_result_fields(result, problem))


def encode_result_fields(result: Result, problem: Problem) -> Any:
    """Return a dict of the fields, from which a parent message builds a Result without a copy."""
    solution = result.solution
    moves = result.compute_moves()
    visits = encode_visits(cast(TSP, problem), solution) if problem.has_prizes and solution else {}
    # Protobuf skips None, but takes time to build an empty list.
    return dict(
        **encode_outcome(result),
        **encode_labels(result, problem),
        walk=result.walk and encode_walk(result.walk, problem),
        reversed=moves.reversed,
        travel=moves.travel,
        **visits,
        sense=encode_enum("sense", result.sense),
        network_objective=result.network_objective,
        found_by=encode_enum("found_by", result.found_by),
        gap=result.gap,
        stopped_by=encode_enum("stopped_by", result.stopped_by),
        restarts=result.restarts,
        valid_restarts=result.valid_restarts,
        restart_objectives=[
            math.nan if objective is None else objective for objective in result.restart_objectives
        ]
        or None,
        neurons=encode_neurons(result.neurons) if result.neurons else None,
        network=encode_network(result.network),
        seed=result.seed,
        threads=result.threads,
        device=result.device,
        energy=encode_terms(result.energy),
        violations=encode_terms(result.violations) or None,
        best_infeasible=result.best_infeasible.values() if result.best_infeasible else None,
        conflict=result.conflict or None,
        samples=[
            result_pb2.Sample(solution=sample.solution, objective=sample.objective)
            for sample in result.samples
        ]
        or None,
        baselines=[
            result_pb2.BaselineResult(name=baseline.name, **encode_outcome(baseline))
            for baseline in result.baselines
        ]
        or None,
    )


class ResultDecoder:
    """Decodes Results, and restores from the problem their labels, walk and exact integers."""

    def __init__(self, problem: Problem, networks: dict[bytes, Network] | None = None) -> None:
        """The decoders of a batch share `networks`, the settings by their serialised message."""
        self.problem = problem
        self.networks = {} if networks is None else networks
        self.exact_objectives: dict[float, float] = {}

    def decode_optional(self, message: Any, field: str) -> float | None:
        return self.to_problem_type(getattr(message, field)) if message.HasField(field) else None

    def to_problem_type(self, value: float) -> float:
        return self.exact_objectives.get(value, int(value)) if self.problem.is_integral else value

    def decode_objective(self, message: Any) -> float:
        if abs(message.objective) >= 2**53:  # the double may be rounded
            self.exact_objectives[message.objective] = self.problem.objective(message.solution[:])
        return self.to_problem_type(message.objective)

    def decode_settings(self, message: options_pb2.Network) -> Network:
        if (key := message.SerializeToString()) not in self.networks:
            network = decode_network(message)
            assert network is not None
            self.networks[key] = network
        return self.networks[key]

    def decode_sample(self, message: result_pb2.Sample) -> Sample:
        solution = message.solution[:]
        labels = self.problem.to_labels(solution)
        return Sample(solution=solution, labels=labels, objective=self.decode_objective(message))

    def decode_neurons(self, message: result_pb2.NeuronMatrix) -> NeuronMatrix:
        outputs = list(zip(message.rows, message.columns, message.outputs, strict=True))
        return NeuronMatrix.from_state(NeuronState(message.size, outputs), self.problem)

    def decode_outcome(
        self, message: result_pb2.Result | result_pb2.BaselineResult, trace: Trace
    ) -> dict[str, Any]:
        has_solution = message.HasField("objective")
        return {
            "solution": message.solution[:] if has_solution else None,
            "objective": self.decode_objective(message) if has_solution else None,
            "bound": self.decode_optional(message, "bound"),
            "status": decode_enum(message, "status"),
            "seconds": decode_duration(message.seconds),
            "message": message.message,
            "trace": [
                (decode_duration(point.seconds), self.to_problem_type(point.objective))
                for point in trace[:]
            ],
        }

    def decode_result(self, message: result_pb2.Result, trace: Trace) -> Result:
        outcome = self.decode_outcome(message, trace)
        network = self.decode_settings(message.network)
        solution = outcome["solution"]
        infeasible_state = message.best_infeasible[:]
        # Iterating over a repeated field ends in an IndexError, which is slower than a slice.
        return Result(
            **outcome,
            labels=None if solution is None else self.problem.to_labels(solution),
            walk=None if solution is None else self.problem.expand_walk(solution),
            sense=decode_enum(message, "sense"),
            network_objective=self.decode_optional(message, "network_objective"),
            found_by=decode_enum(message, "found_by"),
            gap=message.gap if message.HasField("gap") else None,
            stopped_by=decode_enum(message, "stopped_by"),
            restarts=message.restarts,
            valid_restarts=message.valid_restarts,
            restart_objectives=[
                None if math.isnan(objective) else self.to_problem_type(objective)
                for objective in message.restart_objectives[:]
            ],
            neurons=self.decode_neurons(message.neurons) if message.HasField("neurons") else None,
            network=network,
            seed=message.seed,
            threads=message.threads,
            device=message.device or "cpu",
            energy={term.name: term.value for term in message.energy[:]},
            violations={term.name: term.value for term in message.violations[:]},
            best_infeasible=self.problem.to_labels(infeasible_state) if infeasible_state else None,
            conflict=message.conflict[:],
            samples=list(map(self.decode_sample, message.samples[:])),
            baselines=[
                BaselineResult(name=baseline.name, **self.decode_outcome(baseline, baseline.trace))
                for baseline in message.baselines[:]
            ],
            problem=self.problem,
        )
