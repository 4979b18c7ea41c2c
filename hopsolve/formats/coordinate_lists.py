"""Lists of indexed entries: qbsolv's QUBOs, dimod's COO text and DIMACS graphs."""

import re

import numpy as np
from numpy.typing import NDArray

from hopsolve.common.arrays import to_int_if_exact
from hopsolve.common.errors import InputError, add_location_to_errors, quote_value
from hopsolve.formats.source import Source, locate_offset
from hopsolve.formats.text_block import COMMENT, TextBlock, get_truncation_hint
from hopsolve.formats.triples import check_field_counts
from hopsolve.problems.binary import QUBO, Ising, MaxCut
from hopsolve.problems.terms import Terms, check_variable_count

DIMACS_COMMENT = r"(?m)^[^\S\n]*[cC#%].*"
VARTYPE_HEADER = re.compile(r"(?m)^[^\S\n]*#.*?vartype[:=][^\S\n]*(\w+)")
MAX_INDEX = 2**53


def split_problem_line(
    source: Source, pattern: str, example: str
) -> tuple[list[int], TextBlock, TextBlock]:
    """Return the numbers of the `p` line, that line, and the lines after it without comments."""
    text = source.decode_text(comment=DIMACS_COMMENT).replace("\N{NO-BREAK SPACE}", " ")
    text = re.sub(DIMACS_COMMENT, "", text)
    content = text.lstrip()
    line, _, body = content.partition("\n")
    header = TextBlock(line, 1 + text.count("\n", 0, len(text) - len(content)))
    if not (match := re.fullmatch(pattern, " ".join(line.split()), re.IGNORECASE | re.ASCII)):
        raise header.create_error(f"expected `{example}`, not {quote_value(line)}")
    return list(map(int, match.groups())), header, TextBlock(body, header.first_line + 1)


def parse_entries(body: TextBlock, max_index: int) -> tuple[Terms, list[int]]:
    """Parse lines `I J VALUE`. The variables are the indices that occur, which are the labels."""
    check_field_counts(body)
    numbers = body.parse_numbers().reshape(-1, 3)
    check_indices(body, numbers, 0, max_index)
    labels, indices = np.unique(numbers[:, :2].astype(np.int64), return_inverse=True)
    rows, columns = indices.reshape(-1, 2).T
    return Terms(rows, columns, to_int_if_exact(numbers[:, 2])), labels.tolist()


def check_indices(body: TextBlock, table: NDArray[np.float64], minimum: int, maximum: int) -> None:
    indices = table[:, :2]
    is_invalid = (indices < minimum) | (indices > maximum) | (indices != indices.round())
    if is_invalid.any():
        row, column = divmod(int(is_invalid.argmax()), 2)
        raise body.create_error(
            f"{indices[row, column]:g} is not an integer from {minimum} to {maximum:,}",
            table.shape[1] * row + column,
        )


def parse_qbsolv(source: Source) -> QUBO:
    (size, node_count, coupler_count), header, body = split_problem_line(
        source, r"p qubo \S+ (\d{1,15}) (\d{1,15}) (\d{1,15})", "p qubo 0 SIZE NODES COUPLERS"
    )
    terms, labels = parse_entries(body, size)  # some writers count from 1
    check_entry_count(header, len(terms.values), node_count + coupler_count, "entries")
    return QUBO(terms, labels=labels, name=source.name)


def check_entry_count(header: TextBlock, count: int, declared_count: int, noun: str) -> None:
    if count != declared_count:
        raise header.create_error(
            f"the header declares {declared_count:,} {noun}, but {count:,} follow"
            + get_truncation_hint(count, declared_count)
        )


def parse_coo(source: Source, vartype: str | None = None) -> QUBO | Ising:
    """Parse dimod's COO text. dimod's own loader skips a line that it cannot parse."""
    text = source.decode_text(comment=COMMENT).replace("\N{NO-BREAK SPACE}", " ")
    if header := VARTYPE_HEADER.search(text):
        allowed = [vartype] if vartype else ["BINARY", "SPIN"]
        if (vartype := header[1].upper()) not in allowed:
            raise InputError(
                f"the vartype is {quote_value(header[1])}, not {' or '.join(allowed)}",
                location=locate_offset(text, header.start(1)),
            )
    if vartype is None:
        raise InputError(
            "no line `# vartype=BINARY` or `# vartype=SPIN` states the variables' values. Give "
            "--format coo-binary for 0 and 1, or --format coo-spin for -1 and 1"
        )
    terms, labels = parse_entries(TextBlock(re.sub(COMMENT, "", text), 1), MAX_INDEX)
    if vartype == "BINARY":
        return QUBO(terms, labels=labels, name=source.name)
    is_field = terms.rows == terms.columns
    fields = np.zeros(len(labels), terms.values.dtype)
    np.add.at(fields, terms.rows[is_field], terms.values[is_field])
    return Ising(fields, terms.select_terms(~is_field), labels=labels, name=source.name)


def parse_dimacs(source: Source) -> MaxCut:
    """Parse lines `e I J`, with a weight on all or none. A repeated edge counts once."""
    (size, declared_count), header, body = split_problem_line(
        source, r"p (?:edges?|col) (\d{1,15}) (\d{1,15})", "p edge NODES EDGES"
    )
    with add_location_to_errors(f"line {header.first_line}"):
        check_variable_count(size)
    text = re.sub(r"(?m)^[^\S\n]*[nN]\s.*", "", body.text)  # node weights do not affect a cut
    first_edge = re.search(r"\S.*", text)
    width = 3 if first_edge and len(first_edge[0].split()) == 4 else 2
    edge_line = rf"[^\S\n]*+(?:[eE](?:[^\S\n]++\S++){{{width}}}[^\S\n]*+)?$"
    if invalid := re.search(rf"(?m)^(?!{edge_line}).*", text):
        raise TextBlock("", body.first_line + text.count("\n", 0, invalid.start())).create_error(
            f"expected e I J{' WEIGHT' if width == 3 else ''}, not {quote_value(invalid[0])}"
        )
    body = TextBlock(re.sub(r"(?m)^[^\S\n]*[eE]", "", text), body.first_line)
    table = body.parse_numbers().reshape(-1, width)
    check_indices(body, table, 1, size)
    tails, heads = np.sort(table[:, :2].astype(np.int64) - 1).T
    weights = to_int_if_exact(table[:, 2]) if width == 3 else np.ones(len(table), np.int64)
    _, firsts, edge_ids = np.unique(tails * size + heads, return_index=True, return_inverse=True)
    if (is_conflict := weights != weights[firsts][edge_ids]).any():
        raise body.create_error(
            "this edge is also listed with another weight", width * int(is_conflict.argmax())
        )
    if declared_count not in (len(firsts), 2 * len(firsts)):  # some count both directions
        check_entry_count(header, len(table), declared_count, "edges")
    edges = Terms(tails[firsts], heads[firsts], weights[firsts])
    return MaxCut(edges, labels=range(1, size + 1), name=source.name)
