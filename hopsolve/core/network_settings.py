"""The settings of each network. A setting that is None is derived from the problem."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from numbers import Real
from typing import ClassVar, get_args

from hopsolve.common.errors import InputError, quote_value
from hopsolve.common.validation import check_choice, check_count, check_number

MAX_PENALTY = 1e15
MAX_STEPS = 1_000_000_000
MAX_WINDOW = 20_000
BINARY_KINDS = ("qubo", "ising", "max_cut", "model")
SCHEDULES = ("annealed", "classic")


@dataclass(frozen=True, kw_only=True)
class EdgeNetwork:
    """One neuron per candidate edge; the default for tours.

    Attributes:
        rounds: The length of the first anneal of the whole tour. All others are proportional.
        window: The number of cities in the smallest window that is annealed again.
        noise: The cost perturbation of a restart, relative to the local edge length.
    """

    name: ClassVar[str] = "edge"
    problem_kinds: ClassVar[tuple[str, ...]] = ("tsp",)
    polished_by_default: ClassVar[bool] = True

    rounds: int | None = None
    window: int | None = None
    noise: float | None = None

    def __post_init__(self) -> None:
        check_count("rounds", self.rounds, maximum=1_000_000)
        check_count("window", self.window, minimum=8, maximum=MAX_WINDOW)
        check_number("noise", self.noise, minimum=0, maximum=10)


@dataclass(frozen=True, kw_only=True)
class HopfieldTank:
    """The 1985 encoding: one neuron per city and position, or per facility and location.

    Attributes:
        A: The penalty on a city at two positions.
        B: The penalty on two cities at one position.
        C: The penalty that keeps the number of active neurons near `n_prime`.
        D: The weight of the objective.
        n_prime: The target number of active neurons.
        gain: The slope of a neuron's activation function.
        steps: The sweeps over all neurons in one restart.
        schedule: "annealed", or "classic" for the dynamics of 1985, which do not anneal.
        noise: The initial temperature if annealed; the spread of the initial state if classic.
    """

    name: ClassVar[str] = "hopfield-tank"
    problem_kinds: ClassVar[tuple[str, ...]] = ("tsp", "qap")
    polished_by_default: ClassVar[bool] = False  # so that the penalties' effect is visible

    A: float | None = None
    B: float | None = None
    C: float | None = None
    D: float | None = None
    n_prime: float | None = None
    gain: float | None = None
    steps: int | None = None
    schedule: str = "annealed"
    noise: float | None = None

    def __post_init__(self) -> None:
        for penalty in "ABCD":
            check_number(penalty, getattr(self, penalty), minimum=0, maximum=MAX_PENALTY)
        check_number("n_prime", self.n_prime, minimum=0, maximum=1e100)
        check_number("gain", self.gain, above=0, maximum=1e6)
        check_count("steps", self.steps, maximum=MAX_STEPS)
        check_choice("schedule", self.schedule, SCHEDULES)
        check_number("noise", self.noise, minimum=0, maximum=10)


@dataclass(frozen=True, kw_only=True)
class PermutationNetwork:
    """One neuron per facility and location, with exact row and column sums; the default for QAP.

    Attributes:
        steps: The length of a restart. By default restarts grow longer during the solve.
        noise: The strength of a restart's random field. By default it varies.
    """

    name: ClassVar[str] = "permutation"
    problem_kinds: ClassVar[tuple[str, ...]] = ("qap",)
    polished_by_default: ClassVar[bool] = True

    steps: int | None = None
    noise: float | None = None

    def __post_init__(self) -> None:
        check_count("steps", self.steps, maximum=MAX_STEPS)
        check_number("noise", self.noise, minimum=0, maximum=10)


@dataclass(frozen=True, kw_only=True)
class VariableSettings:
    """The settings of the networks for binary and integer variables."""

    problem_kinds: ClassVar[tuple[str, ...]] = BINARY_KINDS
    polished_by_default: ClassVar[bool] = True

    steps: int | None = None
    weights: Mapping[str, float] = field(default_factory=dict, repr=False, hash=False)

    def __post_init__(self) -> None:
        check_count("steps", self.steps, maximum=MAX_STEPS)
        if not isinstance(self.weights, Mapping):
            raise InputError("must map the names of constraints to numbers", "weights")
        for name, weight in self.weights.items():
            if not (
                isinstance(name, str) and isinstance(weight, float | Real) and 0 <= weight <= 1e300
            ):
                raise InputError(
                    f"require a name and a number ≥ 0, not {quote_value((name, weight))}",
                    "weights",
                )
        vars(self).update(weights=dict(self.weights))


@dataclass(frozen=True, kw_only=True)
class SpinSettings(VariableSettings):
    """The settings of the networks with one neuron per variable."""

    independent: bool | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.independent not in (None, True, False):
            raise InputError(
                f"must be True or False, not {quote_value(self.independent)}", "independent"
            )


@dataclass(frozen=True, kw_only=True)
class SpinNetwork(SpinSettings):
    """One continuous neuron with inertia per variable; the default for Ising and Max-Cut.

    Attributes:
        steps: The sweeps over all neurons in a restart. By default restarts grow longer.
        weights: Constraint weights by name. The other weights are derived and adapted.
        independent: If true, no restart uses another's state, and `samples` are the final states
            of the first valid restarts, duplicates included.
    """

    name: ClassVar[str] = "spin"


@dataclass(frozen=True, kw_only=True)
class BoltzmannMachine(SpinSettings):
    """One stochastic binary neuron per variable.

    Attributes:
        steps: As in SpinNetwork.
        weights: As in SpinNetwork.
        independent: As in SpinNetwork.
        temperature: If set, draw from the distribution exp(−cost / temperature) and do not anneal.
    """

    name: ClassVar[str] = "boltzmann"

    temperature: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("temperature", self.temperature, above=0, maximum=1e100)


@dataclass(frozen=True, kw_only=True)
class PottsNetwork(VariableSettings):
    """One neuron per one-hot group or other variable, and a dual variable per constraint.

    Attributes:
        steps: The sweeps over all neurons in a restart. By default restarts grow longer.
        weights: Fixed constraint weights by name. The other constraints get adaptive weights.
    """

    name: ClassVar[str] = "potts"
    problem_kinds: ClassVar[tuple[str, ...]] = ("qubo", "model")


@dataclass(frozen=True, kw_only=True)
class AutoNetwork(VariableSettings):
    """The spin and the Potts network in turns; the default for QUBOs and models.

    Most of the time goes to the one that is ahead. `Result.network` is the one that found the
    solution.

    Attributes:
        steps: As in SpinNetwork, for both networks.
        weights: As in SpinNetwork, for both networks.
    """

    name: ClassVar[str] = "auto"
    problem_kinds: ClassVar[tuple[str, ...]] = ("qubo", "model")


# The first network that supports a problem kind is its default.
Network = (
    EdgeNetwork
    | PermutationNetwork
    | HopfieldTank
    | AutoNetwork
    | SpinNetwork
    | PottsNetwork
    | BoltzmannMachine
)
NETWORKS: dict[str, type[Network]] = {network.name: network for network in get_args(Network)}


def get_networks_for_kind(kind: str) -> dict[str, type[Network]]:
    return {name: network for name, network in NETWORKS.items() if kind in network.problem_kinds}


def is_sampling(network: Network | None) -> bool:
    """Return whether `samples` are independent draws, instead of the best distinct solutions."""
    has_temperature = isinstance(network, BoltzmannMachine) and network.temperature is not None
    return has_temperature or (isinstance(network, SpinSettings) and bool(network.independent))
