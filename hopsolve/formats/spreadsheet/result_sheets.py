"""Write a solution's table as CSV, TSV or xlsx."""

from hopsolve.formats.result_table import get_sheet, iterate_solution_rows
from hopsolve.formats.spreadsheet import delimited, workbook_writer
from hopsolve.problems.base import Problem


def format_csv(problem: Problem, solution: list[int], delimiter: str | None = None) -> str:
    """Keep the input file's semicolons and decimal commas, which the user's Excel expects."""
    sheet = get_sheet(problem)
    default_delimiter = ";" if sheet and sheet.delimiter == ";" else ","
    return delimited.format_rows(
        iterate_solution_rows(problem, solution),
        delimiter or default_delimiter,
        sheet.decimal_mark if sheet else ".",
    )


def format_xlsx(problem: Problem, solution: list[int]) -> bytes:
    return workbook_writer.format_rows(iterate_solution_rows(problem, solution, typed=True))


def find_xlsx_error(problem: Problem) -> str | None:
    if problem.size < workbook_writer.MAX_ROWS:
        return None
    return f"A workbook holds at most {workbook_writer.MAX_ROWS:,} rows"
