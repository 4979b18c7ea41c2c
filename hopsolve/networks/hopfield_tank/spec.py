"""The Hopfield-Tank network's registry entry."""

from hopsolve.core.network_settings import SCHEDULES, HopfieldTank
from hopsolve.core.network_spec import NetworkSpec, ProblemShape
from hopsolve.core.options import Options
lazy from hopsolve.networks.hopfield_tank import frames, layouts
lazy from hopsolve.networks.hopfield_tank.search import HopfieldTankSearch

BYTES_PER_NEURON = {"tsp": (40, 20), "qap": (100, 50)}  # shared, and per thread


def estimate_memory(shape: ProblemShape, options: Options, threads: int) -> int:
    # A larger problem fails `check_layout_size`, which allocates nothing and names the limit.
    neuron_count = shape.size**2 if shape.size <= layouts.MAX_CITIES else 0
    shared_bytes, thread_bytes = BYTES_PER_NEURON[shape.kind]
    neuron_bytes = shared_bytes + thread_bytes * threads
    return neuron_bytes * neuron_count + 24 * shape.entries


HOPFIELD_TANK_SPEC = NetworkSpec(
    settings_class=HopfieldTank,
    create_search=lambda problem, settings, context: HopfieldTankSearch(problem, settings, context),
    warmup_settings=tuple(HopfieldTank(steps=50, schedule=schedule) for schedule in SCHEDULES),
    select_warmup_index=lambda settings: SCHEDULES.index(settings.schedule),
    estimate_memory=estimate_memory,
    check_problem=lambda problem, settings: layouts.check_layout_size(problem),
    record_frames=lambda problem, settings, context: frames.record_frames(
        problem, settings, context
    ),
    max_recorded_size=200,
)
