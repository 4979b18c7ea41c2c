"""Format a model's weights, energies and violations, summarised by family when they are many."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from hopsolve.core.result import Result
from hopsolve.problems.constraints import OBJECTIVE
from hopsolve.problems.name_patterns import group_by_family
from hopsolve.reporting import TextTable, format_number

MAX_UNGROUPED_NAMES = 10


def group_if_many(names: Collection[str]) -> dict[str, list[str]]:
    """Return the names by family, or each alone if they are few. The objective is always alone."""
    if len(names) <= MAX_UNGROUPED_NAMES:
        return {name: [name] for name in names}
    objective = {OBJECTIVE: [OBJECTIVE]} if OBJECTIVE in names else {}
    return objective | group_by_family(name for name in names if name != OBJECTIVE)


def format_group_title(title: str, names: Collection[str]) -> str:
    return title if len(names) == 1 else f"{title} ({len(names):,})"


def sum_by_family(terms: Mapping[str, float]) -> dict[str, float]:
    """Return totals by title, such as "cover_* (28)" for 28 terms."""
    return {
        format_group_title(title, names): sum(terms[name] for name in names)
        for title, names in group_if_many(terms).items()
    }


def format_range(values: Collection[float]) -> str:
    if not values:
        return "-"
    return "..".join(dict.fromkeys((f"{min(values):.7g}", f"{max(values):.7g}")))


def get_weights(result: Result) -> Mapping[str, float]:
    return getattr(result.network, "weights", {})


def format_weights_by_family(result: Result) -> dict[str, str]:
    weights = get_weights(result)
    return {
        format_group_title(title, names): format_range([weights[name] for name in names])
        for title, names in group_if_many(weights).items()
    }


def build_constraint_table(
    result: Result, groups: Mapping[str, Sequence[str]], max_rows: int | None = None
) -> TextTable:
    """Return one row per group of constraints, with the most violated ones first."""
    weights = get_weights(result)

    def select_values(terms: Mapping[str, float], title: str) -> list[float]:
        return [terms[name] for name in groups[title] if name in terms]

    def format_total(values: list[float]) -> str:
        return format_number(sum(values) if values else None)

    violations = {title: select_values(result.violations, title) for title in groups}
    titles = sorted(groups, key=lambda title: -sum(violations[title]))[:max_rows]
    rows = [
        [
            title,
            f"{sum(map(bool, violations[title])):,} of {len(groups[title]):,}"
            if violations[title]
            else "-",
            format_total(violations[title]),
            format_range(select_values(weights, title)),
            format_total(select_values(result.energy, title)),
        ]
        for title in titles
    ]
    return TextTable(
        header=["constraint", "violated", "violation", "weight", "energy"],
        numeric_columns=range(1, 5),
        rows=rows,
        caption=f"The first {len(rows):,} of {len(groups):,}." if len(rows) < len(groups) else "",
    )


def build_itemised_table(
    result: Result, names: Iterable[str], max_rows: int | None = None
) -> TextTable:
    return build_constraint_table(result, {name: [name] for name in names}, max_rows)


def build_report_tables(result: Result, max_rows: int) -> dict[str, TextTable]:
    """Return the constraint tables of the HTML report, by heading."""
    groups = group_if_many(result.problem.constraint_names)
    violated = [name for name, amount in result.violations.items() if amount]
    tables = {}
    if result.conflict:
        tables["Conflicting constraints"] = build_itemised_table(result, result.conflict, max_rows)
    if groups:
        tables["Constraints"] = build_constraint_table(result, groups, max_rows)
    if violated and len(groups) < len(result.problem.constraint_names):
        tables["Violated constraints"] = build_itemised_table(result, violated, max_rows)
    return tables
