"""The binary files that dimod's `to_file` writes: .bqm, .qm, .cqm and .dqm. dimod reads them."""

import io
import struct
import zipfile
from dataclasses import replace
from typing import Any

import dimod
import numpy as np
from dimod.serialization import fileview

from hopsolve.common.errors import InputError, quote_value
from hopsolve.formats.algebraic_conversion import to_quadratic_model
from hopsolve.formats.algebraic_model import AlgebraicModel
from hopsolve.formats.dimod_models import from_dimod, to_algebraic_model
from hopsolve.formats.files import check_archive_size
from hopsolve.formats.source import Source
from hopsolve.problems.base import Problem
from hopsolve.problems.terms import check_term_count, check_variable_count

BQM_PREFIX = b"DIMODBQM"
PREFIXES = (BQM_PREFIX, b"DIMODQM", b"DIMODCQM", b"DIMODDQM")
LOADER_ERRORS = (
    ValueError,
    LookupError,
    TypeError,
    RuntimeError,
    OverflowError,
    struct.error,
    zipfile.BadZipFile,
)


def parse_problem(source: Source) -> Problem:
    if not (prefix := next(filter(source.data.startswith, PREFIXES), None)):
        raise InputError("this is not a model that dimod's to_file wrote")
    try:
        check_sizes(source.data, prefix)
        model = fileview.load(io.BytesIO(source.data))
    except InputError:
        raise
    except LOADER_ERRORS as error:
        raise InputError(
            f"dimod cannot load this file, which may be cut short: {quote_value(str(error))}"
        ) from None
    if isinstance(model, dimod.ConstrainedQuadraticModel):
        return to_quadratic_model(sort_constraints(to_algebraic_model(model)), source.name)
    return from_dimod(model, name=source.name)


def check_sizes(data: bytes, prefix: bytes) -> None:
    """Check what dimod's loader would allocate."""
    stream = io.BytesIO(data)
    header = fileview.read_header(stream, prefix).data
    variable_count, term_count = header.get("shape") or (header["num_variables"], 0)
    check_variable_count(variable_count)
    check_term_count(term_count)
    if prefix == BQM_PREFIX:
        check_neighbours(data, stream.tell(), header)
    elif "shape" not in header and zipfile.is_zipfile(stream):
        with zipfile.ZipFile(stream) as archive:
            check_archive_size(archive)


def check_neighbours(data: bytes, offset: int, header: dict[str, Any]) -> None:
    """A .bqm file has no checksum, and dimod uses its variable indices unchecked."""
    variable_count, term_count = header["shape"]
    bias_size = np.dtype(header["dtype"]).itemsize
    offset += bias_size + variable_count * (np.dtype(header["ntype"]).itemsize + bias_size)
    entry_type = np.dtype([("index", header["itype"]), ("bias", header["dtype"])])
    indices = np.frombuffer(data, entry_type, 2 * term_count, offset)["index"]
    if ((indices < 0) | (indices >= variable_count)).any():
        raise InputError("the file is damaged: a variable index is out of range")


def sort_constraints(model: AlgebraicModel) -> AlgebraicModel:
    """dimod loads constraints in hash order, which would make a seeded solve vary by process."""
    rows = model.constraints
    order = sorted(range(len(rows.names)), key=rows.names.__getitem__)
    new_rows = np.argsort(order).astype(np.int32)
    assert rows.penalties is not None
    assert rows.square_penalties is not None
    rows = replace(
        rows,
        names=sorted(rows.names),
        lower=rows.lower[order],
        upper=rows.upper[order],
        linear=rows.linear._replace(rows=new_rows[rows.linear.rows]),
        quadratic=rows.quadratic._replace(rows=new_rows[rows.quadratic.rows]),
        penalties=rows.penalties[order],
        square_penalties=rows.square_penalties[order],
    )
    return replace(model, constraints=rows)
