"""Read the rows of an Excel workbook (.xlsx)."""

import io
import zipfile
from xml.parsers.expat import ExpatError

lazy from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from hopsolve.common.errors import InputError, quote_value
from hopsolve.formats.spreadsheet.grid import Grid
from hopsolve.formats.spreadsheet.workbook_extent import check_extent


def parse_grid(data: bytes, sheet: str | None) -> Grid:
    """Return the sheet named `sheet`, or else the only visible one that has a table of numbers."""
    try:
        check_extent(data)
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        titles = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        choices = ", ".join(map(quote_value, titles))
        if sheet is not None:
            titles = [title for title in book.sheet_names if title.lower() == str(sheet).lower()]
            if not titles:
                raise InputError(f"{quote_value(sheet)} is not one of {choices}", "--sheet")
        chosen = Grid([])
        for title in titles:
            cells = book.get_sheet_by_name(title, load_merged_cells=False)
            grid = Grid(cells.to_python(skip_empty_area=False), title=title)
            if chosen.first_numeric_row is not None and grid.first_numeric_row is not None:
                raise InputError(f"several sheets hold tables. Give --sheet with one of {choices}")
            if grid.first_numeric_row is not None or not chosen.rows:
                chosen = grid
    except (CalamineError, zipfile.BadZipFile, ExpatError, RuntimeError) as error:
        raise InputError(
            "this is not an .xlsx workbook, or it is damaged or has a password: "
            + quote_value(str(error))
        ) from None
    return chosen
