"""Spreadsheets for the tests, made by other libraries than those that hopsolve uses."""

import io

import openpyxl

import hopsolve as hs


def make_workbook(**sheets):
    book = openpyxl.Workbook()
    data = io.BytesIO()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        sheet.sheet_state = "hidden" if title == "hidden" else "visible"
        for row in rows:
            sheet.append(row)
    book.save(data)
    return data.getvalue()


def read_content(directory, content, name="stops.csv", **options):
    (directory / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return hs.read(directory / name, **options)
