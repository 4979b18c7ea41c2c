"""Convert flag values to the library's problems, options and network settings."""

from dataclasses import fields
from typing import Any, cast

from hopsolve.common.errors import InputError
from hopsolve.common.validation import check_choice
from hopsolve.core.network_settings import NETWORKS, Network, get_networks_for_kind
from hopsolve.core.options import OptionValues, validate_options
from hopsolve.formats.readers import read_problem, read_solution
from hopsolve.formats.source import ReadOptions
from hopsolve.problems.base import Problem
from hopsolve_cli.constraint_flags import apply_constraint_flags
from hopsolve_cli.flag_values import parse_assignments, parse_float, parse_integer, split_commas

SETTING_NAMES = {
    name: {field.name for field in fields(settings)} for name, settings in NETWORKS.items()
}


def parse_problem_and_options(values: dict[str, Any]) -> tuple[Problem, OptionValues]:
    """Return the problem and the options that the flags of `solve` specify."""
    parse_solve_options(values)  # an invalid flag need not wait for a large file
    problem = apply_constraint_flags(read_problem_file(values), values)
    options = parse_solve_options(values, problem)
    if values["warm_start"]:
        options["warm_start"] = read_solution(values["warm_start"], problem)
    return problem, options


def read_problem_file(values: dict[str, Any]) -> Problem:
    keywords = {field.name: values[field.name] for field in fields(ReadOptions)}
    keywords["columns"] = parse_assignments(split_commas(values["columns"] or ""), "columns")
    keywords["skip"] = list(map(parse_integer, split_commas(values["skip"] or "")))
    return read_problem(values["file"], ReadOptions(**keywords))


def parse_solve_options(values: dict[str, Any], problem: Problem | None = None) -> OptionValues:
    """Return the validated options among a command's flag values."""
    names = OptionValues.__optional_keys__ - {"warm_start"}
    options = {name: values[name] for name in names & values.keys()}
    options["network"] = choose_network(values, problem)
    validate_options(cast(OptionValues, options))
    return cast(OptionValues, options)


def choose_network(values: dict[str, Any], problem: Problem | None) -> Network | None:
    """Return the network that `--network` names, or else the first with the specified settings."""
    settings = {
        setting: value
        for setting in set[str]().union(*SETTING_NAMES.values())
        if (value := values.get(setting.lower())) not in (None, (), [])
    }
    if "weights" in settings:
        weights = parse_assignments(settings["weights"], "weights")
        settings["weights"] = {name: parse_float(text) for name, text in weights.items()}
    if not (settings or values["network"]):
        return None
    candidates = NETWORKS if problem is None else get_networks_for_kind(problem.kind)
    name = values["network"] or max(
        candidates, key=lambda candidate: len(SETTING_NAMES[candidate] & settings.keys())
    )
    check_choice("network", name, NETWORKS)
    if unsupported := settings.keys() - SETTING_NAMES[name]:
        raise InputError(f"the {name} network has no such setting", min(unsupported))
    return NETWORKS[name](**settings)
