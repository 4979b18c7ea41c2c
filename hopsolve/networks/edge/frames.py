"""Record the first anneal of the edge network, round by round."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from hopsolve.core.context import SolveContext
from hopsolve.core.frames import FRAME_COUNT, MIN_VISIBLE_OUTPUT, Recording, WeightedEdges
from hopsolve.core.network_settings import EdgeNetwork
from hopsolve.networks.edge import recording
from hopsolve.networks.edge.energy import Snapshot, measure_energy, take_snapshot
from hopsolve.networks.edge.graph import Graph
from hopsolve.networks.edge.optional.search import OptionalStopSearch
from hopsolve.networks.edge.parallel import TourTask
from hopsolve.networks.edge.search import EdgeSearch
from hopsolve.networks.edge.state import NetworkState
from hopsolve.problems.circuit import Circuit
from hopsolve.problems.tsp import TSP
from hopsolve.tours.instance import TourInstance

MAX_RECORDED_CITIES = 1000
MAX_RECORDED_ROUNDS = 500
MAX_PRICING_ROUNDS = 64  # which an anneal may add to its requested rounds


def record_frames(problem: TSP, settings: EdgeNetwork, context: SolveContext) -> Recording:
    record = record_optional_stops if problem.has_prizes else record_anneal
    settings = replace(
        settings, rounds=min(settings.rounds or MAX_RECORDED_ROUNDS, MAX_RECORDED_ROUNDS)
    )
    if problem.size <= MAX_RECORDED_CITIES:
        return record(problem, settings, context)
    result = record(extract_subproblem(problem), settings, context)
    return replace(result, scope=f" of {MAX_RECORDED_CITIES:,} cities")


def extract_subproblem(problem: TSP) -> TSP:
    """Return the problem on the MAX_RECORDED_CITIES cities that are nearest to the first."""
    distances = problem.compute_distances(0, np.arange(problem.size))
    cities = np.sort(distances.argpartition(MAX_RECORDED_CITIES)[:MAX_RECORDED_CITIES])
    subproblem = problem.extract_cities(cities)
    if problem.prizes is None:
        return subproblem
    max_length = problem.max_length and problem.max_length * len(cities) / problem.size
    return subproblem.with_route(prizes=problem.prizes[cities], max_length=max_length)


def create_buffer(settings: EdgeNetwork, state: NetworkState) -> recording.FrameBuffer:
    assert settings.rounds is not None
    return recording.create_frame_buffer(
        settings.rounds + MAX_PRICING_ROUNDS, len(state.window.city), len(state.window.tail)
    )


def record_anneal(problem: TSP, settings: EdgeNetwork, context: SolveContext) -> Recording:
    instance = TourInstance(Circuit(problem), context)
    search = EdgeSearch(instance, settings, context)
    annealer = search.create_annealer()
    assert annealer is not None  # a recording has no time limit
    buffer = create_buffer(settings, annealer.workspaces[0].state)
    annealer.workspaces[0] = annealer.workspaces[0]._replace(frames=buffer)
    buffer.start_recording()
    task = search.tasks.create_restart(1, 1.0, is_first=True)
    annealer.run_tasks([TourTask(search.incumbent, annealer.graph, task)])
    measure = partial(measure_energy, instance, annealer.graph)
    return build_recording(instance, annealer.graph, buffer, instance.size, measure)


def record_optional_stops(problem: TSP, settings: EdgeNetwork, context: SolveContext) -> Recording:
    search = OptionalStopSearch(problem, settings, context)
    search.prepare_search()
    annealer = search.annealer
    state = annealer.workspaces[0].state
    buffer = create_buffer(settings, state)
    annealer.workspaces[0] = annealer.workspaces[0]._replace(frames=buffer)
    search.run_restarts()
    return build_recording(
        search.instance, annealer.graph, buffer, state.counts.cities, search.measure_energy
    )


def build_recording(
    instance: TourInstance,
    graph: Graph,
    buffer: recording.FrameBuffer,
    city_count: int,
    measure: Callable[[Snapshot], dict[str, float]],
) -> Recording:
    # An anneal with nothing to decide has no rounds, and is shown as one empty frame.
    last_frame = max(buffer.status[recording.FRAME_COUNT] - 1, 0)
    frames = np.unique(np.linspace(0, last_frame, FRAME_COUNT + 1).astype(int))
    snapshots = [take_snapshot(buffer, frame, city_count) for frame in frames]
    energies = list(map(measure, snapshots))
    excitation = graph.unit * buffer.terms[frames, recording.EXCITATION_TERM]
    return Recording(
        problem=instance.circuit.problem,
        steps=(frames + 1).tolist(),
        step_name="round",
        energy={term: [energy[term] for energy in energies] for term in energies[0]}
        | {"excitation": excitation.tolist()},
        legs=[list_visible_edges(instance, snapshot) for snapshot in snapshots],
    )


def list_visible_edges(instance: TourInstance, snapshot: Snapshot) -> WeightedEdges:
    """Return the edges between two different cities whose output is large enough to draw."""
    cities = instance.to_cities(snapshot.ends)
    is_visible = snapshot.outputs > MIN_VISIBLE_OUTPUT
    is_visible &= cities.max(axis=1) < instance.circuit.problem.size
    is_visible &= cities[:, 0] != cities[:, 1]
    return WeightedEdges(cities[is_visible], snapshot.outputs[is_visible])
