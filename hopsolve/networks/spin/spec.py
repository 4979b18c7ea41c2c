"""The registry entries of the spin network and the Boltzmann machine."""

from dataclasses import replace

from hopsolve.common.errors import InputError
from hopsolve.core.context import SolveContext
from hopsolve.core.network_settings import BoltzmannMachine, SpinNetwork, SpinSettings
from hopsolve.core.network_spec import NetworkSpec, ProblemShape
from hopsolve.core.options import Options
from hopsolve.core.search import Search
from hopsolve.problems.binary import BinaryProblem
from hopsolve.problems.weights import derive_constraint_weights
lazy from hopsolve.networks.spin.cpu_annealer import MAX_LANE_BYTES
lazy from hopsolve.networks.spin.cuda.annealer import warm_up_gpu
lazy from hopsolve.networks.spin.cuda.search import CudaSpinSearch
lazy from hopsolve.networks.spin.encoded_search import EncodedSearch
lazy from hopsolve.networks.spin.search import SpinSearch

LANE_BYTES_PER_VARIABLE = 192


def estimate_memory(shape: ProblemShape, options: Options, threads: int) -> int:
    threads = min(threads, MAX_LANE_BYTES // (LANE_BYTES_PER_VARIABLE * shape.size or 1) + 1)
    variable_bytes = 300 + 250 * threads + 150 * (options.samples or 0)
    return variable_bytes * shape.size + 60 * shape.entries


def check_weights(problem: BinaryProblem, settings: SpinSettings) -> None:
    if settings.weights:
        derive_constraint_weights(problem, settings.weights)


def prepare_device(device: str) -> None:
    if device != "cuda":
        return
    try:
        warm_up_gpu()
    except ImportError as error:
        reason = f'cuda requires its extra: pip install ".[cuda]" in the source directory ({error})'
        raise InputError(reason, "device") from error


def create_search(
    problem: BinaryProblem, settings: SpinNetwork | BoltzmannMachine, context: SolveContext
) -> Search:
    search_class = CudaSpinSearch if context.options.device == "cuda" else SpinSearch
    if problem.is_plain_binary:
        return search_class(problem, settings, context)
    return EncodedSearch(problem, settings, context, search_class)


SPIN_SPEC = NetworkSpec(
    settings_class=SpinNetwork,
    devices=("cpu", "cuda"),
    prepare_device=prepare_device,
    create_search=create_search,
    warmup_settings=(SpinNetwork(steps=5),),
    estimate_memory=estimate_memory,
    check_problem=check_weights,
)
BOLTZMANN_SPEC = replace(
    SPIN_SPEC,
    settings_class=BoltzmannMachine,
    devices=("cpu",),
    warmup_settings=(BoltzmannMachine(steps=5), BoltzmannMachine(steps=5, temperature=1)),
    select_warmup_index=lambda settings: int(settings.temperature is not None),
)
