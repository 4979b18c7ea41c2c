"""The portfolio's registry entry."""

from functools import partial

from hopsolve.core.context import SolveContext
from hopsolve.core.network_settings import AutoNetwork, Network, PottsNetwork, SpinNetwork
from hopsolve.core.network_spec import NetworkSpec, ProblemShape
from hopsolve.core.options import Options
from hopsolve.core.search import Search
from hopsolve.networks.portfolio.search import PortfolioSearch
from hopsolve.networks.potts.spec import POTTS_SPEC
from hopsolve.networks.spin.spec import SPIN_SPEC
from hopsolve.problems.binary import BinaryProblem
lazy from hopsolve.networks.potts.folded_groups import has_folded_groups

# Past this, the Potts network's sparse set-up takes seconds, and the spin network has a dense path.
MAX_POTTS_COUPLINGS = 2_000_000


def select_network(problem: BinaryProblem, settings: AutoNetwork, options: Options) -> Network:
    """Return one network's settings where the other has nothing to offer."""
    if options.device != "cpu":
        return SpinNetwork(**vars(settings))
    if not problem.is_plain_binary:
        return PottsNetwork(**vars(settings))
    if problem.form.couplings.nnz > MAX_POTTS_COUPLINGS:
        return SpinNetwork(**vars(settings))
    if problem.constraint_names or has_folded_groups(problem):
        return settings
    return SpinNetwork(**vars(settings))


def create_search(problem: BinaryProblem, settings: AutoNetwork, context: SolveContext) -> Search:
    factories = [
        partial(POTTS_SPEC.create_search, problem, PottsNetwork(**vars(settings))),
        partial(SPIN_SPEC.create_search, problem, SpinNetwork(**vars(settings))),
    ]
    return PortfolioSearch(problem, factories, context)


def estimate_memory(shape: ProblemShape, options: Options, threads: int) -> int:
    specs = (SPIN_SPEC, POTTS_SPEC) if shape.kind == "model" else (SPIN_SPEC,)
    return sum(spec.estimate_memory(shape, options, threads) for spec in specs)


PORTFOLIO_SPEC = NetworkSpec(
    settings_class=AutoNetwork,
    select_network=select_network,
    create_search=create_search,
    warmup_settings=(AutoNetwork(steps=5),),
    estimate_memory=estimate_memory,
    check_problem=SPIN_SPEC.check_problem,
)
