"""The permutation network's registry entry."""

from hopsolve.core.network_settings import PermutationNetwork
from hopsolve.core.network_spec import NetworkSpec, ProblemShape
from hopsolve.core.options import Options
lazy from hopsolve.networks.permutation.search import PermutationSearch


def estimate_memory(shape: ProblemShape, options: Options, threads: int) -> int:
    return (100 + 50 * threads) * shape.size**2


PERMUTATION_SPEC = NetworkSpec(
    settings_class=PermutationNetwork,
    create_search=lambda problem, settings, context: PermutationSearch(problem, settings, context),
    warmup_settings=(PermutationNetwork(steps=5),),
    estimate_memory=estimate_memory,
)
