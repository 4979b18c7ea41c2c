"""Write rows as an Excel workbook (.xlsx) with one sheet.

The XML is formatted column by column, several times faster than a library's call for each cell.
"""

import datetime
import io
import math
import re
import zipfile
from collections.abc import Iterable, Sequence
from itertools import batched, product
from numbers import Integral, Real
from string import ascii_uppercase
from xml.sax.saxutils import escape

from hopsolve.common.errors import InputError
from hopsolve.problems.headings import Cell, Row

MAX_ROWS = 2**20  # Excel's own limits
MAX_COLUMNS = 2**14
MAX_TEXT_LENGTH = 32_767
MAX_SHEET_BYTES = 2_000_000_000  # a larger member needs ZIP64
BATCH_ROWS = 2000
COLUMN_WIDTH = 20
EPOCH = datetime.datetime(1899, 12, 30)
FIRST_CORRECT_DAY = 61  # Excel counts a 29 February 1900
ONE_DAY = datetime.timedelta(days=1)
# Style 0 is the default, 1 is bold, and these follow.
TIME_FORMATS = {
    datetime.datetime: "yyyy-mm-dd hh:mm:ss",
    datetime.date: "yyyy-mm-dd",
    datetime.time: "hh:mm:ss",
    datetime.timedelta: "[h]:mm:ss",
}
FIRST_CUSTOM_FORMAT_ID = 164
# XML forbids or normalises these characters, and Excel decodes _xHHHH_.
ESCAPED_CHARACTER = re.compile(
    "[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)"
)
SPECIAL_CHARACTER = re.compile("[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff&<>]")
NUMBER_CELL = "><v>%r</v></c>"
TEXT_CELL = ' t="inlineStr"><is><t xml:space="preserve">%s</t></is></c>'

XML_DECLARATION = '<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n'
SCHEMAS = "http://schemas.openxmlformats.org"
MAIN_NAMESPACE = f"{SCHEMAS}/spreadsheetml/2006/main"
RELATIONSHIPS = f"{SCHEMAS}/officeDocument/2006/relationships"
CONTENT_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml"


def format_relationships(**targets: str) -> str:
    items = "".join(
        f'<Relationship Id="rId{number}" Type="{RELATIONSHIPS}/{kind}" Target="{target}"/>'
        for number, (kind, target) in enumerate(targets.items(), 1)
    )
    return f'<Relationships xmlns="{SCHEMAS}/package/2006/relationships">{items}</Relationships>'


def format_styles() -> str:
    formats = list(enumerate(TIME_FORMATS.values(), FIRST_CUSTOM_FORMAT_ID))
    number_formats = "".join(f'<numFmt numFmtId="{i}" formatCode="{code}"/>' for i, code in formats)
    cell_formats = "".join(
        f'<xf numFmtId="{format_id}" fontId="{font_id}" fillId="0" borderId="0" xfId="0" '
        'applyFont="1" applyNumberFormat="1"/>'
        for format_id, font_id in [(0, 0), (0, 1), *((i, 0) for i, _ in formats)]
    )
    font = '<sz val="11"/><name val="Calibri"/></font>'
    return (
        f'<styleSheet xmlns="{MAIN_NAMESPACE}"><numFmts>{number_formats}</numFmts>'
        f"<fonts><font>{font}<font><b/>{font}</fonts>"
        '<fills><fill><patternFill patternType="none"/></fill>'
        '<fill><patternFill patternType="gray125"/></fill></fills>'
        "<borders><border><left/><right/><top/><bottom/><diagonal/></border></borders>"
        '<cellStyleXfs><xf numFmtId="0" fontId="0" fillId="0" borderId="0"/></cellStyleXfs>'
        f"<cellXfs>{cell_formats}</cellXfs>"
        '<cellStyles><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles></styleSheet>'
    )


FIXED_PARTS = {
    "[Content_Types].xml": (
        f'<Types xmlns="{SCHEMAS}/package/2006/content-types"><Default Extension="rels" '
        'ContentType="application/vnd.openxmlformats-package.relationships+xml"/>'
        '<Default Extension="xml" ContentType="application/xml"/>'
        f'<Override PartName="/xl/workbook.xml" ContentType="{CONTENT_TYPE}.sheet.main+xml"/>'
        f'<Override PartName="/xl/styles.xml" ContentType="{CONTENT_TYPE}.styles+xml"/>'
        '<Override PartName="/xl/worksheets/sheet1.xml" '
        f'ContentType="{CONTENT_TYPE}.worksheet+xml"/></Types>'
    ),
    "_rels/.rels": format_relationships(officeDocument="xl/workbook.xml"),
    "xl/workbook.xml": (
        f'<workbook xmlns="{MAIN_NAMESPACE}" xmlns:r="{RELATIONSHIPS}">'
        "<bookViews><workbookView/></bookViews>"
        '<sheets><sheet name="Result" sheetId="1" r:id="rId1"/></sheets></workbook>'
    ),
    "xl/_rels/workbook.xml.rels": format_relationships(
        worksheet="worksheets/sheet1.xml", styles="styles.xml"
    ),
    "xl/styles.xml": format_styles(),
}


def create_row_error(row_number: int) -> InputError:
    return InputError(f"row {row_number:,} does not fit a workbook. Save it as .csv")


def format_text(text: str) -> str:
    return TEXT_CELL % ESCAPED_CHARACTER.sub(lambda match: f"_x{ord(match[0]):04X}_", escape(text))


def convert_to_days(cell: Cell) -> float:
    if isinstance(cell, datetime.timedelta):
        return cell / ONE_DAY
    if isinstance(cell, datetime.time):
        return (datetime.datetime.combine(EPOCH, cell, None) - EPOCH) / ONE_DAY
    if not isinstance(cell, datetime.datetime):
        cell = datetime.datetime.combine(cell, datetime.time())
    days = (cell.replace(tzinfo=None) - EPOCH) / ONE_DAY
    return days - (days < FIRST_CORRECT_DAY)


def format_cell(cell: Cell, row_number: int) -> str:
    """Return the XML of a cell after its address."""
    if isinstance(cell, bool):
        return f' t="b"><v>{cell:d}</v></c>'
    if isinstance(cell, Integral):
        return NUMBER_CELL % int(cell)
    if isinstance(cell, Real):
        if math.isfinite(cell):
            return NUMBER_CELL % float(cell)
        return ' t="e"><v>#NUM!</v></c>'
    for style, cell_type in enumerate(TIME_FORMATS, 2):
        if isinstance(cell, cell_type):
            return f' s="{style}"' + NUMBER_CELL % convert_to_days(cell)
    if len(text := "" if cell is None else str(cell)) > MAX_TEXT_LENGTH:
        raise create_row_error(row_number)
    return format_text(text) if text else "/>"


def prepare_column(cells: Row, first_row_number: int) -> tuple[str, Row]:
    """Return a template for the column's cells, and the value that it takes in each row."""
    types = set(map(type, cells))
    if types <= {int, float} and all(map(math.isfinite, cells)):
        return NUMBER_CELL, cells
    if types == {str} and all(cells) and max(map(len, cells)) <= MAX_TEXT_LENGTH:
        text = "".join(cells)
        if "_x" not in text and not SPECIAL_CHARACTER.search(text):
            return TEXT_CELL, cells
    return "%s", [format_cell(cell, number) for number, cell in enumerate(cells, first_row_number)]


def format_batch(rows: Sequence[Row], first_row_number: int, prefixes: Sequence[str]) -> bytes:
    if first_row_number + len(rows) - 1 > MAX_ROWS:
        raise create_row_error(MAX_ROWS + 1)
    numbers = list(map(str, range(first_row_number, first_row_number + len(rows))))
    template = '<row r="%s">'
    arguments: list[Row] = [numbers]
    for prefix, cells in zip(prefixes, zip(*rows, strict=True), strict=True):
        cell_template, values = prepare_column(cells, first_row_number)
        template += prefix + cell_template
        arguments += (numbers, values)
    return "".join(map(f"{template}</row>".__mod__, zip(*arguments, strict=True))).encode()


def format_rows(rows: Iterable[Row]) -> bytes:
    """Return one sheet with a header. Text never becomes a formula, a link or a number."""
    row_iterator = iter(rows)
    header = next(row_iterator)
    if len(header) > MAX_COLUMNS:
        raise create_row_error(1)
    letters = (
        "".join(item) for size in (1, 2, 3) for item in product(ascii_uppercase, repeat=size)
    )
    prefixes = [f'<c r="{name}%s"' for _, name in zip(header, letters, strict=False)]
    opening = (
        f'{XML_DECLARATION}<worksheet xmlns="{MAIN_NAMESPACE}"><sheetViews>'
        '<sheetView tabSelected="1" workbookViewId="0">'
        '<pane ySplit="1" topLeftCell="A2" activePane="bottomLeft" state="frozen"/>'
        f'</sheetView></sheetViews><cols><col min="1" max="{len(header)}" '
        f'width="{COLUMN_WIDTH}" customWidth="1"/></cols><sheetData>'
    )
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, xml in FIXED_PARTS.items():
            archive.writestr(name, XML_DECLARATION + xml)
        with archive.open("xl/worksheets/sheet1.xml", "w") as sheet:
            byte_count = sheet.write(opening.encode())
            sheet.write(format_batch([header], 1, [f'{prefix} s="1"' for prefix in prefixes]))
            for index, batch in enumerate(batched(row_iterator, BATCH_ROWS, strict=False)):
                first_row_number = 2 + index * BATCH_ROWS
                xml_rows = format_batch(batch, first_row_number, prefixes)
                if (byte_count := byte_count + len(xml_rows)) > MAX_SHEET_BYTES:
                    raise create_row_error(first_row_number)
                sheet.write(xml_rows)
            sheet.write(b"</sheetData></worksheet>")
    return data.getvalue()
