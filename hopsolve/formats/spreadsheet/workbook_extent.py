"""Reject a workbook that is too large to load.

calamine fills the bounding box of a sheet's cells, and aborts Python if memory runs out: two cells
in opposite corners need 550 GB.
"""

import io
import re
import zipfile

from hopsolve.common.errors import InputError
from hopsolve.formats.spreadsheet.grid import check_cell_count
from hopsolve.formats.xml_documents import create_parser

MAX_UNPACKED_BYTES = 2**29
# Cells from A1 to Z1099999 cannot be too many, and most sheets have no others.
DISTANT_CELL = re.compile(rb'c(?<=[<:]c)(?! r="[A-Z](?:\d{1,6}|10\d{5})")[\s>]')
ADDRESS = re.compile(r"([A-Z]{0,9})([0-9]{0,12})")


def check_extent(data: bytes) -> None:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        parts = archive.infolist()
        if sum(part.file_size for part in parts) > MAX_UNPACKED_BYTES:
            raise InputError(
                f"the workbook unpacks to more than {MAX_UNPACKED_BYTES >> 20} MiB. Save it as CSV"
            )
        if not any(part.filename.lower().endswith("workbook.xml") for part in parts):
            raise zipfile.BadZipFile("it has no workbook.xml")
        for part in parts:
            with archive.open(part) as file:
                xml = file.read(part.file_size + 1)
            if b"sheetData" in xml and DISTANT_CELL.search(xml):
                check_cell_count(count_spanned_cells(xml))


def count_spanned_cells(xml: bytes) -> int:
    """Count from A1 to the last row and column with a value. A style alone is no value."""
    row = column = height = width = 0

    def visit_element(name: str, attributes: dict[str, str]) -> None:
        nonlocal row, column, height, width
        tag = name.rpartition(":")[2]
        if tag in ("row", "c"):
            if not (address := ADDRESS.fullmatch(attributes.get("r", "").upper())):
                raise zipfile.BadZipFile("a cell has no valid address")
            # Without an address, a row or a cell follows the one before.
            row = int(address[2] or row + (tag == "row"))
            stated = sum((ord(letter) - 64) * 26**k for k, letter in enumerate(address[1][::-1]))
            column = 0 if tag == "row" else stated or column + 1
        elif tag in ("v", "is"):
            height, width = max(height, row), max(width, column)

    parser = create_parser()
    parser.StartElementHandler = visit_element
    parser.Parse(xml, True)
    return height * width
