"""A sheet's uninterpreted cells, and errors that name a row's location."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from hopsolve.common.errors import InputError, quote_value
from hopsolve.formats.spreadsheet.cells import is_cost
from hopsolve.problems.headings import Row

MAX_CELLS = 30_000_000
# A table starts within this many non-empty rows and this many columns.
MAX_HEADER_ROWS = 60
MAX_HEADER_COLUMNS = 500
MAX_LISTED_ROWS = 20


def check_cell_count(cell_count: int) -> None:
    if cell_count > MAX_CELLS:
        raise InputError(
            f"the sheet spans {cell_count:,} cells, past the limit of {MAX_CELLS:,}. Delete the "
            "unused columns and any cells outside the table"
        )


@dataclass(frozen=True)
class Grid:
    """A row index refers to `rows`; a row number is a text file's line or a workbook's row."""

    all_rows: Sequence[Row]
    delimiter: str = ""  # of a text file
    title: str = ""  # of a workbook's sheet
    skipped_row_numbers: Collection[int] = ()
    item_noun: str = ""  # what a row is, in a file that is neither text lines nor a workbook
    first_row_number: int = 1
    keeps_empty_rows: bool = False

    def enumerate_rows(self) -> Iterator[tuple[int, Row]]:
        """Yield each of `all_rows` with its row number."""
        row_number = self.first_row_number
        for row in self.all_rows:
            yield row_number, row
            row_number += 1 + ("".join(row).count("\n") if self.delimiter else 0)

    @cached_property
    def rows(self) -> list[Row]:
        """The rows that are neither empty nor skipped."""
        rows: Iterable[Row] = self.all_rows
        if skipped := self.skipped_row_numbers:
            rows = (row for row_number, row in self.enumerate_rows() if row_number not in skipped)
        return [row for row in rows if row.count("") < len(row) or self.keeps_empty_rows]

    @cached_property
    def first_numeric_row(self) -> int | None:
        """The index of the first row with two numbers, which a title or a header seldom has."""
        for index, row in enumerate(self.rows[:MAX_HEADER_ROWS]):
            if sum(map(is_cost, row[:MAX_HEADER_COLUMNS])) > 1:
                return index
        return None

    def get_row_numbers(self, row_indices: Iterable[int]) -> list[int]:
        row_ids = {id(self.rows[index]) for index in row_indices}
        numbers = (row_number for row_number, row in self.enumerate_rows() if id(row) in row_ids)
        return list(islice(numbers, len(row_ids)))

    def create_error(self, reason: str, row_index: int) -> InputError:
        [row_number] = self.get_row_numbers([row_index])
        if self.delimiter or self.item_noun:
            return InputError(reason, location=f"{self.item_noun or 'line'} {row_number}")
        return InputError(reason, location=f"row {row_number} of {quote_value(self.title)}")

    def format_skip_flag(self, row_indices: Iterable[int]) -> str:
        row_numbers = sorted({*self.skipped_row_numbers, *self.get_row_numbers(row_indices)})
        return f"--skip {','.join(map(str, row_numbers))}"

    def create_skippable_error(self, reason: str, row_indices: Sequence[int]) -> InputError:
        """Return an error at the first of some rows that `--skip` can exclude."""
        if len(row_indices) > MAX_LISTED_ROWS:
            hint = f"Correct or delete all {len(row_indices):,} such rows"
        else:
            rows = "the row" if len(row_indices) == 1 else f"all {len(row_indices)} such rows"
            hint = f"Correct {rows}, or give {self.format_skip_flag(row_indices)}"
        return self.create_error(f"{reason}. {hint}", row_indices[0])

    def extract_table(self, first_row: int, width: int) -> list[Row]:
        """Return the rows from `first_row` on. Shorter rows are padded, and longer ones raise."""
        rows = self.rows[first_row:]
        if set(map(len, rows)) <= {width}:
            return rows
        check_cell_count(len(rows) * width)
        for index, row in enumerate(rows, first_row):
            if len(row) > width and any(cell != "" for cell in row[width:]):
                reason = f"this row has more cells than the table's {width} columns"
                if self.delimiter:
                    reason += f". Put quotes around a cell that contains {self.delimiter!r}"
                raise self.create_error(reason, index)
        return [pad_row(row, width) for row in rows]


def pad_row(row: Row, width: int) -> Row:
    return row if len(row) >= width else (*row, *[""] * (width - len(row)))
