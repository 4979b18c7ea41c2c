"""What the library, the server and the clients share in solving a batch."""

from collections.abc import Iterable, Mapping
from typing import Any

from hopsolve.common.errors import InputError
from hopsolve.core.network_settings import EdgeNetwork, get_networks_for_kind
from hopsolve.core.options import Options
from hopsolve.core.result import Result, StoppedBy
from hopsolve.problems.base import Problem

NOT_STARTED_MESSAGE = "The batch ended before this problem was solved."
OUT_OF_MEMORY_MESSAGE = "the solve ran out of memory"


def list_problems(problems: Iterable[Problem]) -> list[Problem]:
    """Return the items, which are not validated. Raises InputError unless there is a sequence."""
    if not isinstance(problems, Iterable) or isinstance(problems, str | bytes | Mapping):
        raise InputError(f"must be a list of problems, not a {type(problems).__name__}", "problems")
    return list(problems)


def create_unsolved_result(
    item: Any, options: Options, stopped_by: StoppedBy, message: str = NOT_STARTED_MESSAGE
) -> Result:
    """Return the Result of an item that was not searched. The item need not be a Problem."""
    networks = get_networks_for_kind(item.kind) if isinstance(item, Problem) else {}
    return Result(
        solution=None,
        labels=None,
        walk=None,
        objective=None,
        sense=item.sense if isinstance(item, Problem) else "minimize",
        network_objective=None,
        found_by=None,
        bound=None,
        gap=None,
        status="no_solution",
        stopped_by=stopped_by,
        seconds=0.0,
        restarts=0,
        valid_restarts=0,
        network=options.network or next(iter(networks.values()), EdgeNetwork)(),
        seed=options.seed or 0,
        threads=0,
        energy={},
        violations={},
        samples=[],
        trace=[],
        baselines=[],
        message=message,
        problem=item,
    )
