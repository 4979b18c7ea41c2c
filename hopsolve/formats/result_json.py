"""Write results as JSON, and read a saved solution back by label."""

import json
from collections.abc import Iterable, Sequence
from functools import singledispatch
from typing import Any

import numpy as np

from hopsolve.common.errors import InputError, quote_value
from hopsolve.core.warm_start import complete_values
from hopsolve.formats.saved_routes import complete_tour
from hopsolve.formats.source import Source
from hopsolve.problems.base import Problem
from hopsolve.problems.binary import BinaryProblem
from hopsolve.problems.labels import Label
from hopsolve.problems.qap import QAP
from hopsolve.problems.tsp import TSP

SCALAR_TYPES = {str, int, float, bool, type(None)}


def convert_unknown_type(value: object) -> object:
    if isinstance(value, frozenset):  # its iteration order differs between processes
        return sorted(value, key=repr)
    return value.item() if isinstance(value, np.number | np.bool_) else str(value)


encode_value = json.JSONEncoder(default=convert_unknown_type).encode


def encode_key(label: Label) -> str:
    """Return a label as the key of a JSON object: text as it is, a tuple as its JSON text."""
    if isinstance(label, str):
        return label
    text = encode_value(label)
    return json.loads(text) if text.startswith('"') else text


def convert_keys(value: Any) -> Any:
    """Return `value` with every dict key that JSON cannot represent replaced by `encode_key`."""
    if isinstance(value, dict):
        if {*map(type, value), *map(type, value.values())} <= SCALAR_TYPES:
            return value
        return {
            key if type(key) in SCALAR_TYPES else encode_key(key): convert_keys(item)
            for key, item in value.items()
        }
    if isinstance(value, list) and not set(map(type, value)) <= SCALAR_TYPES:
        return list(map(convert_keys, value))
    return value


def format_json(value: Any) -> str:
    """Return the JSON text of a `to_dict()` value, whose labels may be any hashable objects."""
    return encode_value(convert_keys(value))


def parse_solution(source: Source, problem: Problem) -> list[int]:
    """Return the solution or least violated state of a saved result, by index in `problem`."""
    saved = source.decode_json()
    try:
        if saved["solution"] is None and (state := saved.get("best_infeasible")):
            saved = {"solution": state.values(), "labels": state}
        solution = list(saved["solution"])
    except ValueError, KeyError, TypeError, AttributeError, RecursionError:
        raise InputError(
            f"{quote_value(source.decode_text())} is not a saved result with a solution"
        ) from None
    if saved.get("labels") is None:
        return solution
    try:
        return match_labels(problem, saved["labels"], solution)
    except InputError:
        if is_positional(problem, saved["labels"], solution):
            return solution
        raise


def is_positional(problem: Problem, saved_labels: Any, saved_solution: list[Any]) -> bool:
    """Return whether the result is that of an unlabelled problem of the same size."""
    by_position = {str(index): value for index, value in enumerate(saved_solution)}
    return saved_labels in (saved_solution, by_position) and len(saved_solution) == problem.size


@singledispatch
def match_labels(problem: Problem, saved_labels: Any, saved_solution: list[Any]) -> list[int]:
    """Convert the `labels` of a saved result to a solution by position in `problem`."""
    raise NotImplementedError(f"there is no saved solution for a {type(problem).__name__}")


@match_labels.register
def match_cities(problem: TSP, saved_labels: Any, saved_solution: list[Any]) -> list[int]:
    if not isinstance(saved_labels, list):
        raise InputError("the saved result is not a tour")
    index_by_text = {encode_value(label): index for index, label in enumerate(problem.labels)}
    indices = (index_by_text.get(encode_value(label)) for label in saved_labels)
    cities = [index for index in indices if index is not None]
    is_unlabelled_subset = problem.has_prizes and not cities and saved_labels == saved_solution
    if is_unlabelled_subset or (
        len(cities) < problem.size and is_positional(problem, saved_labels, saved_solution)
    ):
        return saved_solution
    return complete_tour(problem, cities)


@match_labels.register
def match_variables(
    problem: BinaryProblem, saved_labels: Any, saved_solution: list[Any]
) -> list[int]:
    """Variables may have been added or dropped since the result was saved."""
    label_by_key = {encode_key(label): label for label in problem.labels}
    if (
        not isinstance(saved_labels, dict)
        or saved_labels.keys() == label_by_key.keys()
        or is_positional(problem, saved_labels, saved_solution)
    ):
        return get_saved_values(problem, saved_labels, saved_solution, "variable")
    values = {label_by_key.get(key, key): value for key, value in saved_labels.items()}
    return complete_values(problem, values)


@match_labels.register
def match_facilities(problem: QAP, saved_labels: Any, saved_solution: list[Any]) -> list[int]:
    locations = get_saved_values(problem, saved_labels, None, "facility")
    return find_indices(problem.locations, locations, "location")


def get_saved_values(
    problem: Problem, saved_labels: Any, saved_solution: list[Any] | None, noun: str
) -> list[Any]:
    """Return the saved value for each of `problem.labels`."""
    if not isinstance(saved_labels, dict):
        raise InputError(f"the saved result has no value per {noun}")
    keys = list(map(encode_key, problem.labels))
    if len(unique_keys := dict.fromkeys(keys)) < len(keys):  # the labels 1 and "1" share a key
        if saved_solution is None or list(saved_labels) != list(unique_keys):
            raise InputError(f"two {problem.item_noun} have the same name in JSON")
        return saved_solution
    if unknown := [key for key in saved_labels if key not in unique_keys]:
        raise InputError(f"the problem has no {noun} {quote_value(unknown[0])}")
    if omitted := [key for key in keys if key not in saved_labels]:
        raise InputError(f"the saved result has no value for {quote_value(omitted[0])}")
    return [saved_labels[key] for key in keys]


def find_indices(labels: Sequence[Label], saved_labels: Iterable[Any], noun: str) -> list[int]:
    index_by_text = {encode_value(label): index for index, label in enumerate(labels)}
    indices = []
    for label in saved_labels:
        if (index := index_by_text.get(encode_value(label))) is None:
            raise InputError(f"the problem has no {noun} {quote_value(label)}")
        indices.append(index)
    return indices
