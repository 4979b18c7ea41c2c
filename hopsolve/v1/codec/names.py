"""Labels as the JSON arrays of the Naming message."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from hopsolve.problems.labels import Label, to_builtin


def encode_names(names: Sequence[Label]) -> str:
    """Numbers, strings and tuples of them keep their types; any other label becomes a string."""

    def to_json_value(name: object) -> object:
        return to_builtin(name) if isinstance(name, np.number | np.bool_) else str(name)

    return json.dumps(list(names), default=to_json_value, separators=(",", ":"))


def decode_names(text: str) -> list[Label]:
    def to_label(name: Any) -> Label:
        return tuple(map(to_label, name)) if isinstance(name, list) else name

    return [to_label(name) for name in json.loads(text)]
