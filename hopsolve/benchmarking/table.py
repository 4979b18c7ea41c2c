"""A benchmark's table: one row per instance and solver, and one total per solver."""

from collections.abc import Sequence

from hopsolve.benchmarking.measurement import Measurement
from hopsolve.benchmarking.summary import Summary, group_by_instance, summarise_by_solver
from hopsolve.reporting import TextTable, format_number

CAPTION = (
    "solved: runs that returned a feasible solution; objective and gap are means over these. "
    "repair-free: restarts whose final network state was already a solution."
)
BEST_RUN_CAPTION = (
    " *: no best known value, so gaps are to the best run; "
    "a solver's total includes these only if none of its instances has a value."
)


def build_benchmark_table(runs: Sequence[Measurement], target_gap: float) -> TextTable:
    header = ["instance", "solver", "solved", "objective", "gap", "worst", "bound gap"]
    header += [f"to {100 * target_gap:g}%", "reached", "time", "repair-free"]
    rows = []
    caption = CAPTION
    for name, instance_runs in group_by_instance(runs):
        if instance_runs[0].reference_source == "best_run":
            name += " *"
            caption = CAPTION + BEST_RUN_CAPTION
        for solver, summary in summarise_by_solver(instance_runs).items():
            if summary.runs:
                cells = format_summary(summary, format_number(summary.objective))
            else:
                cells = ["skipped" if solver else "error"]
            rows.append([name, solver, *cells])
    totals = [
        ["all", solver, *format_summary(summary, objective="")]
        for solver, summary in summarise_by_solver(runs).items()
        if solver
    ]
    return TextTable(
        header=header,
        numeric_columns=range(2, len(header)),
        rows=rows,
        totals=totals,
        caption=caption,
    )


def format_summary(summary: Summary, objective: str) -> list[str]:
    worst_gap = format_optional(summary.worst_gap, "{:z.3%}")
    if summary.failures:
        worst_gap = "no solution"
    has_misses = summary.reached < summary.runs_with_target
    return [
        f"{summary.runs - summary.failures}/{summary.runs}",
        objective,
        format_optional(summary.gap, "{:z.3%}"),
        worst_gap,
        format_optional(summary.bound_gap, "{:z.2%}"),
        format_optional(summary.seconds_to_target, ">{:.3f} s" if has_misses else "{:.3f} s"),
        f"{summary.reached}/{summary.runs_with_target}" if summary.runs_with_target else "-",
        format_optional(summary.seconds, "{:.2f} s"),
        format_optional(summary.valid_share, "{:.0%}"),
    ]


def format_optional(value: float | None, template: str) -> str:
    return "-" if value is None else template.format(value)
