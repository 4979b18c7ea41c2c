"""The registry of networks. Importing it does not load numba."""

from hopsolve.core.context import SolveContext
from hopsolve.core.network_settings import Network
from hopsolve.core.network_spec import NetworkSpec
from hopsolve.core.search import Search
from hopsolve.networks.edge.spec import EDGE_SPEC
from hopsolve.networks.hopfield_tank.spec import HOPFIELD_TANK_SPEC
from hopsolve.networks.permutation.spec import PERMUTATION_SPEC
from hopsolve.networks.portfolio.spec import PORTFOLIO_SPEC
from hopsolve.networks.potts.spec import POTTS_SPEC
from hopsolve.networks.spin.spec import BOLTZMANN_SPEC, SPIN_SPEC
from hopsolve.problems.base import Problem

NETWORK_SPECS = {
    spec.settings_class.name: spec
    for spec in (
        EDGE_SPEC,
        PERMUTATION_SPEC,
        HOPFIELD_TANK_SPEC,
        SPIN_SPEC,
        BOLTZMANN_SPEC,
        POTTS_SPEC,
        PORTFOLIO_SPEC,
    )
}


def get_spec(network: Network) -> NetworkSpec:
    return NETWORK_SPECS[network.name]


def create_search(problem: Problem, context: SolveContext) -> Search:
    """Return the search of the network that the context's options name."""
    network = context.options.network
    return get_spec(network).create_search(problem, network, context)
