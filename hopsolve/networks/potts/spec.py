"""The Potts network's registry entry."""

from hopsolve.core.network_settings import PottsNetwork
from hopsolve.core.network_spec import NetworkSpec, ProblemShape
from hopsolve.core.options import Options
from hopsolve.networks.spin.spec import check_weights
lazy from hopsolve.networks.potts.search import PottsSearch


def estimate_memory(shape: ProblemShape, options: Options, threads: int) -> int:
    variable_bytes = 400 + 400 * threads + 150 * (options.samples or 0)
    return variable_bytes * shape.size + (200 + 150 * threads) * shape.entries


POTTS_SPEC = NetworkSpec(
    settings_class=PottsNetwork,
    create_search=lambda problem, settings, context: PottsSearch(problem, settings, context),
    warmup_settings=(PottsNetwork(steps=5),),
    estimate_memory=estimate_memory,
    check_problem=check_weights,
)
