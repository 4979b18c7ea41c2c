"""The networks behind dimod's Sampler interface, and behind that of a sampler for CQMs."""

import math
import os
import time
from dataclasses import replace
from typing import Any, Protocol, Unpack

import dimod
import numpy as np
from numpy.typing import NDArray

from hopsolve.adapters.interruption import raise_if_interrupted
from hopsolve.common.errors import InputError, quote_value
from hopsolve.common.validation import check_choice, check_count
from hopsolve.core.network_settings import MAX_STEPS, SpinSettings
from hopsolve.core.options import (
    MAX_SAMPLED_VALUES,
    MAX_SAMPLES,
    OptionValues,
    validate_network,
    validate_options,
)
from hopsolve.core.result import Result
from hopsolve.formats.dimod_models import from_dimod
from hopsolve.formats.dimod_samples import complete_sample
from hopsolve.problems.base import Problem
from hopsolve.problems.binary import QUBO, BinaryProblem, Ising
from hopsolve.problems.terms import Terms, concatenate_terms, to_diagonal_terms
from hopsolve.solver import solve

OPTIONS = ("network", "time_limit", "restarts", "target", "seed", "threads", "device", "polish")
READ_PARAMETERS = ("num_reads", "num_sweeps", "initial_states", "initial_states_generator")
CQM_INFO_FIELDS = ("status", "bound", "message", "seconds", "restarts", "seed")
STATE_GENERATORS = ("none", "tile", "random")

type States = NDArray[np.int8]  # (states, variables)


class RemoteSolver(Protocol):
    def solve(self, problem: Problem, **options: Unpack[OptionValues]) -> Result: ...


class HopfieldSampler(dimod.Sampler):  # type: ignore[misc]
    """A dimod sampler, with the parameters of dwave-samplers' `SimulatedAnnealingSampler`.

    Args:
        client: A `hopsolve_client.Client`, to sample on its server.
    """

    def __init__(self, client: RemoteSolver | None = None) -> None:
        if client is not None and not hasattr(client, "solve"):
            raise InputError(
                f"must be a hopsolve_client.Client, not {quote_value(client)}", "client"
            )
        self.client = client

    @property
    def parameters(self) -> dict[str, list[str]]:
        return {name: [] for name in (*READ_PARAMETERS, "num_solutions", *OPTIONS)}

    @property
    def properties(self) -> dict[str, Any]:
        return {}

    def sample(
        self,
        bqm: Any,
        *,
        num_reads: int | None = None,
        num_sweeps: int | None = None,
        initial_states: Any = None,
        initial_states_generator: str = "random",
        num_solutions: int | None = None,
        **options: Any,
    ) -> Any:
        """Minimise a binary quadratic model.

        With neither `num_reads` nor several `initial_states`, it returns the best solution of an
        ordinary solve.

        Args:
            bqm: A `dimod.BinaryQuadraticModel`.
            num_reads: The number of independent anneals, each of which gives one sample. It
                overrides `restarts`.
            num_sweeps: The network's `steps`; 1,000 for a read by default. With 0, the initial
                states are returned.
            initial_states: The states that the reads start from, in either vartype.
            initial_states_generator: For reads beyond the initial states: "random" states, "tile"
                to reuse them, or "none" to raise an error.
            num_solutions: Instead of reads, return up to this many best distinct solutions of one
                solve, which starts from the best of `initial_states`.
            **options: `network`, `time_limit`, `restarts`, `target`, `seed`, `threads`, `device`
                and `polish`, as in `hopsolve.solve`. As dimod requires, unknown ones only warn.

        Returns:
            A `dimod.SampleSet`, with `seconds`, `restarts`, `seed` and `device` in its `info`.
            It has fewer than `num_reads` samples only if `time_limit` or `target` ended it.

        Raises:
            InputError: A parameter is invalid.
            KeyboardInterrupt: Ctrl-C ended the solve.
        """
        start_time = time.perf_counter()
        options = self.remove_unknown_kwargs(**options)
        check_count("num_reads", num_reads, maximum=MAX_SAMPLES)
        check_count("num_solutions", num_solutions, maximum=MAX_SAMPLES)
        check_count("num_sweeps", num_sweeps, minimum=0, maximum=MAX_STEPS)
        check_choice("initial_states_generator", initial_states_generator, STATE_GENERATORS)
        if num_reads and num_solutions:
            raise InputError("cannot be combined with num_reads", "num_solutions")
        seed = validate_options(options).seed
        options["seed"] = int.from_bytes(os.urandom(4)) if seed is None else seed
        labels = list(bqm.variables)
        problem = convert_bqm(bqm, labels)
        states = convert_initial_states(initial_states, labels, problem.values)
        if num_sweeps:
            options["network"] = replace(get_spin_settings(options), steps=num_sweeps)
        restarts = 0
        if num_sweeps == 0 or num_reads or (len(states) > 1 and not num_solutions):
            read_count = num_reads or len(states) or 1
            if read_count * problem.size > MAX_SAMPLED_VALUES:
                limit = f"{MAX_SAMPLED_VALUES:,}"
                raise InputError(f"reads × variables must be at most {limit}", "num_reads")
            states = resize_initial_states(states, read_count, initial_states_generator)
            if num_sweeps == 0 or not problem.size:
                samples = append_random_states(states, read_count, problem, options["seed"])
            else:
                samples, restarts = self.run_reads(problem, states, read_count, options)
        else:
            if len(states):
                options["warm_start"] = min(states, key=problem.compute_cost)
            result = self.run_solve(problem, options | {"samples": num_solutions})
            samples = get_states(result)
            restarts = result.restarts
        seconds = time.perf_counter() - start_time
        info = {
            "seconds": seconds,
            "restarts": restarts,
            "seed": options["seed"],
            "device": options.get("device") or "cpu",
        }
        return dimod.SampleSet.from_samples_bqm((samples.astype(np.int8), labels), bqm, info=info)

    def sample_cqm(
        self,
        cqm: Any,
        time_limit: float | None = None,
        *,
        num_solutions: int | None = None,
        initial_states: Any = None,
        label: str | None = None,
        **options: Any,
    ) -> Any:
        """Minimise a constrained quadratic model, with the interface of Leap's CQM sampler.

        Args:
            cqm: A `dimod.ConstrainedQuadraticModel` that `hopsolve.from_dimod` accepts.
            time_limit: As in `hopsolve.solve`.
            num_solutions: Return up to this many best distinct solutions; by default 1.
            initial_states: Samples, of which the first is the warm start. It may be partial.
            label: Returned as `problem_label` in `info`.
            **options: The other options of `sample`, and `prove`.

        Returns:
            A `dimod.SampleSet` with the vectors `is_feasible` and `is_satisfied`. Without a
            solution it holds the least violated state. Its `info` has `constraint_labels`, and the
            Result's `status`, `bound`, `message`, `seconds`, `restarts` and `seed`.

        Raises:
            InputError: The model or a parameter is invalid.
            KeyboardInterrupt: Ctrl-C ended the solve.
        """
        if not isinstance(cqm, dimod.ConstrainedQuadraticModel):
            raise InputError(
                f"must be a ConstrainedQuadraticModel, not a {type(cqm).__name__}", "cqm"
            )
        check_count("num_solutions", num_solutions, maximum=MAX_SAMPLES)
        overrides = {
            "time_limit": time_limit,
            "samples": num_solutions,
            "prove": options.pop("prove", False),
        }
        for name in READ_PARAMETERS:
            if name in options:
                raise InputError("does not apply to sample_cqm; see num_solutions", name)
        if initial_states is not None:
            states, order = dimod.as_samples(initial_states)
            if len(states):
                overrides["warm_start"] = dict(zip(order, states[0].tolist(), strict=True))
        problem = from_dimod(cqm)
        result = self.run_solve(problem, self.remove_unknown_kwargs(**options) | overrides)
        samples = [
            complete_sample(cqm, problem.to_labels(state)) for state in get_states(result).tolist()
        ]
        labels = list(cqm.variables)
        values = np.array([[sample[label] for label in labels] for sample in samples], float)
        info = {name: getattr(result, name) for name in CQM_INFO_FIELDS}
        if label is not None:
            info["problem_label"] = label
        shape = (len(samples), len(labels))
        return dimod.SampleSet.from_samples_cqm((values.reshape(shape), labels), cqm, info=info)

    def run_solve(self, problem: Problem, options: dict[str, Any]) -> Result:
        result = self.client.solve(problem, **options) if self.client else solve(problem, **options)
        raise_if_interrupted(result)
        return result

    def run_reads(
        self, problem: BinaryProblem, states: States, read_count: int, options: dict[str, Any]
    ) -> tuple[States, int]:
        """Return the final states in the order of the reads, and the restarts that ran.

        The reads that start from the same state, or from random ones, are one solve.
        """
        reads_by_start: dict[bytes, list[int]] = {}
        for read in range(read_count):
            reads_by_start.setdefault(states[read : read + 1].tobytes(), []).append(read)
        network = replace(get_spin_settings(options), independent=True)
        seeds = np.random.SeedSequence(options["seed"]).generate_state(len(reads_by_start))
        remaining_seconds = options.get("time_limit") or math.inf
        samples = np.zeros((read_count, problem.size), np.int8)
        is_complete = np.zeros(read_count, np.bool_)
        restarts = 0
        for (start, reads), seed in zip(reads_by_start.items(), seeds.tolist(), strict=True):
            overrides = {
                "network": network,
                "seed": seed,
                "samples": len(reads),
                "restarts": len(reads),
                "warm_start": np.frombuffer(start, np.int8) if start else None,
                "time_limit": remaining_seconds if remaining_seconds < math.inf else None,
            }
            result = self.run_solve(problem, options | overrides)
            final_states = get_states(result)
            samples[reads[: len(final_states)]] = final_states
            is_complete[reads[: len(final_states)]] = True
            restarts += result.restarts
            remaining_seconds -= result.seconds
            if result.stopped_by == "target" or remaining_seconds <= 0:
                break
        return samples[is_complete], restarts


def get_spin_settings(options: dict[str, Any]) -> SpinSettings:
    network = validate_network(options.get("network") or "spin")
    if not isinstance(network, SpinSettings):
        raise InputError(f"must be spin or boltzmann, not {type(network).__name__}", "network")
    return network


def convert_bqm(bqm: Any, labels: list[Any]) -> BinaryProblem:
    """Return the model with indices as labels, which any server accepts."""
    linear, pairs, offset = bqm.to_numpy_vectors(labels)
    fields = to_diagonal_terms(linear.astype(float))
    couplings = Terms(pairs[0], pairs[1], pairs[2].astype(float))
    indices = range(len(labels))
    if bqm.vartype is dimod.SPIN:
        return Ising(fields, couplings, float(offset), labels=indices)
    return QUBO(concatenate_terms(fields, couplings), float(offset), labels=indices)


def convert_initial_states(samples: Any, labels: list[Any], values: tuple[int, int]) -> States:
    """Return `samples` of either vartype in the order of `labels`, and with these two `values`."""
    if samples is None:
        return np.zeros((0, len(labels)), np.int8)
    states, order = dimod.as_samples(samples)
    column_by_label = {label: column for column, label in enumerate(order)}
    if missing := [label for label in labels if label not in column_by_label]:
        raise InputError(f"has no value for {quote_value(missing[0])}", "initial_states")
    if not (np.isin(states, (0, 1)).all() or np.isin(states, (-1, 1)).all()):
        raise InputError("must hold only 0 and 1, or only -1 and 1", "initial_states")
    is_upper = states[:, [column_by_label[label] for label in labels]] > 0
    return np.where(is_upper, values[1], values[0]).astype(np.int8)


def resize_initial_states(states: States, read_count: int, generator: str) -> States:
    """Return one state per read, or fewer if the other reads start from random states."""
    if len(states) >= read_count or generator == "random":
        return states[:read_count]
    if generator == "none" or not len(states):
        raise InputError(f"has {len(states)} states for {read_count} reads", "initial_states")
    return states[np.arange(read_count) % len(states)]


def append_random_states(states: States, total: int, problem: BinaryProblem, seed: int) -> States:
    values = np.array(problem.values, np.int8)
    shape = (total - len(states), problem.size)
    return np.vstack((states, np.random.default_rng(seed).choice(values, shape)))


def get_states(result: Result) -> NDArray[Any]:
    """Return the samples; without any, the solution or else the least violated state."""
    states = [sample.solution for sample in result.samples]
    if not states and result.solution is not None:
        states = [result.solution]
    if not states and result.best_infeasible is not None:
        states = [list(result.best_infeasible.values())]
    return np.array(states, np.int32).reshape(len(states), result.problem.size)
