"""The views and file formats that can be requested. Importing this loads no matplotlib."""

from collections.abc import Collection
from pathlib import Path

from hopsolve.common.atomic_io import FilePath
from hopsolve.common.errors import InputError
from hopsolve.core.network_settings import HopfieldTank, Network

VIEWS = ("overview", "solution", "convergence", "energy", "settling", "restarts", "neurons")
HOPFIELD_TANK_VIEWS = ("restarts", "neurons")
IMAGE_SUFFIXES = (".png", ".svg", ".pdf")
ANIMATION_SUFFIXES = (".gif",)
PLOT_SUFFIXES = (*IMAGE_SUFFIXES, *ANIMATION_SUFFIXES)
PAGE_SUFFIXES = (".html", ".htm")


def check_suffix(path: FilePath, suffixes: Collection[str], parameter: str = "path") -> str:
    """Return the suffix of `path` without its dot; raise InputError unless it is in `suffixes`."""
    if (suffix := Path(path).suffix.lower()) not in suffixes:
        raise InputError(f"{path} must end in {' or '.join(suffixes)}", parameter)
    return suffix[1:]


def check_view_network(view: str | None, network: Network) -> None:
    if view in HOPFIELD_TANK_VIEWS and not isinstance(network, HopfieldTank):
        raise InputError(f"{view} needs the network hopfield-tank, not {network.name}", "view")


def is_animation_path(path: FilePath) -> bool:
    return Path(path).suffix.lower() in ANIMATION_SUFFIXES
