"""An .xlsx workbook as text, so that a job can carry it and one reader reads all tables."""

import csv
import io
import re
import warnings
import zipfile
from typing import Any

from cellswarm.errors import BadInput

_SHEET_MARK = "\fsheet: "  # no cell can hold a form feed
_XML_PER_TEXT = 8  # a cell takes several times as many bytes in a workbook as in CSV


def workbook_text(content: bytes, name: str, setting: str, most: int) -> str:
    """Each visible sheet as CSV, below a line with its name. Past `most` characters it is written no further."""
    import openpyxl

    text = io.StringIO()
    writer = csv.writer(text)
    try:
        if sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(content)).infolist()) > _XML_PER_TEXT * most:
            raise ValueError(f"it unpacks to more than {_XML_PER_TEXT * most >> 20} MiB")
        with warnings.catch_warnings(action="ignore"):  # they are about styles and the like
            book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
            for sheet in (sheet for sheet in book.worksheets if sheet.sheet_state == "visible"):
                text.write(f"{_SHEET_MARK}{sheet.title}\n")
                sheet.reset_dimensions()  # some programs state too few rows
                for row in sheet.iter_rows(values_only=True):
                    writer.writerow(map(_cell_text, row))
                    if text.tell() > most:
                        return text.getvalue()
    except Exception as error:  # damage surfaces as an error of any of the library's parsers
        reason = f"{name} cannot be read as an .xlsx workbook ({error}); save its table as .xlsx or CSV"
        raise BadInput(reason, setting) from None
    return text.getvalue()


def _cell_text(value: Any) -> Any:
    """The number 1.234 is written 1.2340, whose point cannot be taken for a thousands' separator."""
    if isinstance(value, float) and re.fullmatch(r"-?\d+\.\d{3}", repr(value)):
        return f"{value!r}0"
    return value


def sheets_of(text: str) -> dict[str, str]:
    """The text of each sheet by its name. Nothing, for text that did not come from a workbook."""
    if not text.startswith(_SHEET_MARK):
        return {}
    parts = (part.partition("\n") for part in text.split(_SHEET_MARK)[1:])
    return {title: table for title, _, table in parts}
