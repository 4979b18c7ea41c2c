"""Weighted graphs as text, with one line `FROM TO WEIGHT` per edge."""

import shlex

from hopsolve.common.errors import InputError, quote_value
from hopsolve.formats.source import Source
from hopsolve.problems.graphs import build_weighted_graph
from hopsolve.problems.headings import normalize_name
from hopsolve.problems.tsp import TSP

COMMENT = r"(?m)^[^\S\n]*#.*"


def split_fields(line: str) -> list[str]:
    if '"' not in line and "#" not in line:
        return line.split()
    lexer = shlex.shlex(line, posix=True)
    lexer.whitespace_split = True
    lexer.quotes = '"'  # names have apostrophes
    lexer.escape = ""
    lexer.commenters = "#" if line.lstrip().startswith("#") else ""
    return list(lexer)


def parse_edge(fields: list[str]) -> tuple[str, str, float]:
    tail, head, weight_text = fields
    weight = int(weight_text) if weight_text.isdecimal() else float(weight_text)
    if not weight >= 0:
        raise ValueError(weight)
    return normalize_name(tail), normalize_name(head), weight


def parse_problem(source: Source, *, directed: bool) -> TSP:
    edges = []
    for line_number, line in enumerate(source.decode_text(comment=COMMENT).split("\n"), 1):
        try:
            if fields := split_fields(line):
                edges.append(parse_edge(fields))
        except ValueError:
            raise InputError(
                "expected FROM TO WEIGHT, with a weight of 0 or more and double quotes around a "
                f"name that has spaces, not {quote_value(line)}",
                location=f"line {line_number}",
            ) from None
    nodes = list(dict.fromkeys(node for tail, head, _ in edges for node in (tail, head)))
    return TSP.from_graph(build_weighted_graph(edges, nodes, directed), name=source.name)
