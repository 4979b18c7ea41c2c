"""Conversions of single fields (durations, enums, tables), and errors that name a field's path."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from google.protobuf.duration_pb2 import Duration
from google.protobuf.message import Message
from numpy.typing import NDArray

from hopsolve.common.errors import InputError
from hopsolve.v1 import problem_pb2

MAX_MESSAGE_BYTES = 2**31 - 1  # protobuf's own limit
PACKED_VALUE_BYTES = 8
PACKED_DTYPES: dict[str, np.dtype[Any]] = {"float64": np.dtype("<f8"), "int64": np.dtype("<i8")}


@dataclass(slots=True)
class ErrorPrefixer:
    """A class, as a generator's context takes a tenth of the time to decode a small tour."""

    path: str
    field_paths: dict[str, str]

    def __enter__(self) -> None:
        pass

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if isinstance(error, InputError):
            default = ".".join(filter(None, (self.path, error.parameter))).lower()
            field_path = self.field_paths.get(error.parameter or "", default)
            # The path leads the message, as clients split it off at the first colon.
            raise InputError(error.format_message(None), field_path) from None


def prefix_error_parameter(path: str, **field_paths: str) -> ErrorPrefixer:
    """Turn an InputError's parameter into a field below `path`, or its entry in `field_paths`."""
    return ErrorPrefixer(path, field_paths)


def split_seconds(seconds: float) -> dict[str, int]:
    """Return the fields of a Duration, which a parent message takes faster than a Duration."""
    full_seconds, nanos = divmod(round(seconds * 1e9), 10**9)
    return {"seconds": full_seconds, "nanos": nanos}


def encode_duration(seconds: float) -> Duration:
    return Duration(**split_seconds(seconds))


def decode_duration(message: Duration) -> float:
    return message.seconds + message.nanos / 1e9


@cache
def encode_enum(prefix: str, value: str | None) -> Any:
    """Return an enum value's name: ("status", "optimal") gives STATUS_OPTIMAL."""
    return f"{prefix}_{value or 'unspecified'}".upper()


def decode_enum(message: Message, field: str) -> Any:
    """Return the enum value in lower case without the prefix `field`, or None if unspecified."""
    if not (number := getattr(message, field)):
        return None
    message_class: type = type(message)
    return get_enum_name(message_class, field, number)


@cache
def get_enum_name(message_class: Any, field: str, number: int) -> Any:
    enum_type = message_class.DESCRIPTOR.fields_by_name[field].enum_type
    assert enum_type is not None
    return enum_type.values_by_number[number].name.lower().removeprefix(f"{field}_")


@cache
def get_dtype_name(dtype: np.dtype[Any]) -> str:
    """Return `dtype.name`, which numpy takes microseconds to compute on each access."""
    return dtype.name


def encode_table(array: NDArray[Any], table: problem_pb2.Table) -> None:
    table.columns = array.shape[1]
    little_endian = array.astype(array.dtype.newbyteorder("<"), copy=False)
    setattr(table, get_dtype_name(array.dtype), little_endian.tobytes())


def decode_table(table: problem_pb2.Table, field: str) -> NDArray[Any]:
    packed_type = table.WhichOneof("packed")
    if packed_type is None:
        for index, row in enumerate(table.rows):
            if len(row.values) != len(table.rows[0].values):
                lengths = f"{len(row.values)} values, but row 0 has {len(table.rows[0].values)}"
                raise InputError(f"row {index} has {lengths}", field)
        return np.array([row.values[:] for row in table.rows])
    if table.rows:
        raise InputError(f"has both rows and {packed_type}", field)
    data = getattr(table, packed_type)
    if not table.columns or len(data) % (PACKED_VALUE_BYTES * table.columns):
        reason = f"{len(data)} bytes do not divide into rows of {table.columns} 8-byte numbers"
        raise InputError(reason, field)
    return np.frombuffer(data, PACKED_DTYPES[packed_type]).reshape(-1, table.columns)


def count_table_rows(table: problem_pb2.Table) -> int:
    row_bytes = PACKED_VALUE_BYTES * (table.columns or 1)
    return len(table.rows) or len(table.float64 or table.int64) // row_bytes
