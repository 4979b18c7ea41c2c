"""Options and network settings to and from their messages.

Both are matched to the proto by name, so a new option or network needs no change here.
"""

from collections.abc import Callable
from dataclasses import fields, replace
from typing import Any, cast

from google.protobuf.duration_pb2 import Duration

from hopsolve.common.errors import InputError
from hopsolve.core.network_settings import NETWORKS, Network
from hopsolve.core.options import Options, OptionValues, validate_options
from hopsolve.core.warm_start import convert_warm_start
from hopsolve.problems.base import Problem
from hopsolve.v1 import options_pb2
from hopsolve.v1.codec.fields import decode_duration, encode_duration, prefix_error_parameter


def encode_network(network: Network) -> options_pb2.Network:
    settings: Any = {name.lower(): value for name, value in vars(network).items()}
    return options_pb2.Network(**{network.name.replace("-", "_"): settings})


def decode_network(message: options_pb2.Network) -> Network | None:
    if (kind := message.WhichOneof("kind")) is None:
        return None
    settings_class = NETWORKS[kind.replace("_", "-")]
    names = {field.name.lower(): field.name for field in fields(settings_class)}
    settings = {names[field.name]: value for field, value in getattr(message, kind).ListFields()}
    with prefix_error_parameter(f"network.{kind}"):
        return settings_class(**settings)


def encode_positive_duration(seconds: float) -> Duration:
    return encode_duration(max(seconds, 1e-9))


# By message type. Scalar and repeated fields need no conversion.
ENCODERS: dict[str, Callable[[Any], object]] = {
    Duration.DESCRIPTOR.name: encode_positive_duration,
    options_pb2.Network.DESCRIPTOR.name: encode_network,
}
DECODERS: dict[str, Callable[[Any], object]] = {
    Duration.DESCRIPTOR.name: decode_duration,
    options_pb2.Network.DESCRIPTOR.name: decode_network,
}


def encode_options(options: Options) -> options_pb2.SolveOptions:
    values: dict[str, Any] = {}
    for field in fields(Options):
        message_type = options_pb2.SolveOptions.DESCRIPTOR.fields_by_name[field.name].message_type
        if (value := getattr(options, field.name)) is not None:
            values[field.name] = ENCODERS[message_type.name](value) if message_type else value
    return options_pb2.SolveOptions(**values)


def encode_option_values(values: OptionValues, problem: Problem) -> options_pb2.SolveOptions:
    """Validate and encode. A warm start travels by index, as labels need not be text."""
    options = validate_options(values)
    if isinstance(options.warm_start, dict):
        state = convert_warm_start(problem, options.warm_start)
        options = replace(options, warm_start=state.tolist())
    return encode_options(options)


def decode_options(message: options_pb2.SolveOptions) -> Options:
    with prefix_error_parameter("options"):
        values = {
            field.name: DECODERS[field.message_type.name](value) if field.message_type else value
            for field, value in message.ListFields()
            if field.name != "warm_start_values"
        }
        if message.warm_start_values:
            if message.warm_start:
                raise InputError("cannot be combined with warm_start", "warm_start_values")
            values["warm_start"] = dict(message.warm_start_values)
        return validate_options(cast(OptionValues, values))
