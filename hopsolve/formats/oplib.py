"""What OPLib's orienteering files (TYPE : OP) add to TSPLIB: scores, a cost limit and a depot."""

from collections.abc import Sequence
from dataclasses import replace

from hopsolve.common.errors import InputError, quote_value
from hopsolve.formats.text_block import get_truncation_hint
from hopsolve.problems.labels import Label
from hopsolve.problems.tsp import TSP
lazy from hopsolve.formats.tsplib import Entries, Entry, parse_cities


def add_prizes(problem: TSP, entries: Entries) -> TSP:
    """Return the orienteering problem on the cities of `problem`."""
    return problem.with_route(
        start=parse_depot(entries, problem.labels),
        prizes=parse_scores(entries["NODE_SCORE_SECTION"], problem.labels),
        max_length=parse_cost_limit(entries["COST_LIMIT"]),
    )


def parse_depot(entries: Entries, labels: Sequence[Label]) -> Label:
    if (section := entries.get("DEPOT_SECTION")) is None:
        return labels[0]
    if len(depots := parse_cities(section, labels)) != 1:
        raise section.create_error(f"DEPOT_SECTION must list one depot, not {len(depots)}")
    return labels[depots[0]]


def parse_cost_limit(entry: Entry) -> float:
    values = replace(entry, text=entry.first_word).parse_numbers().tolist()
    if not values or values[0] < 0:
        raise entry.create_error(
            f"COST_LIMIT must be a number of at least 0, not {quote_value(entry.first_word)}"
        )
    return values[0]


def parse_scores(section: Entry, labels: Sequence[Label]) -> dict[Label, float]:
    """Parse a line `ID SCORE` per city."""
    values = iter(section.parse_numbers().tolist())
    known_ids = set(labels)
    scores: dict[Label, float] = {}
    for line_number, line in enumerate(section.text.split("\n"), section.first_line):
        if not (fields := line.split()):
            continue
        city, *rest = (next(values) for _ in fields)
        if len(rest) != 1:
            reason = f"expected an id and a score, not {quote_value(line)}"
        elif city not in known_ids:
            reason = f"there is no city {fields[0]}"
        elif city in scores:
            reason = f"city {fields[0]} has two scores"
        elif rest[0] < 0:
            reason = f"the score of city {fields[0]} is {fields[1]}, but must be at least 0"
        else:
            scores[int(city)] = rest[0]
            continue
        raise InputError(reason, location=f"line {line_number}")
    if len(scores) < len(labels):
        raise section.create_error(
            f"NODE_SCORE_SECTION has {len(scores):,} cities, but DIMENSION is {len(labels):,}"
            + get_truncation_hint(len(scores), len(labels))
        )
    return scores
