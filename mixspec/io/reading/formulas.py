"""Formulas that a program wrote into a workbook, and that no spreadsheet has calculated."""

import re
import zipfile
from pathlib import Path
from xml.etree import ElementTree

from mixspec.errors import InputError

_FORMULA = re.compile(rb"<f[ >/]")  # the tag that opens one
# A cell such as <c r="B2"><f>7*11</f><v></v></c>, with its address as the group.
# A formula whose result is empty text has the type "str", and is a missing value.
_UNCALCULATED = re.compile(
    rb'<c (?![^>]*t="str")[^>]*?r="(\w+)"[^>]*>\s*<f\b[^>]*(?:/>|>[^<]*</f>)'
    rb"\s*(?:<v\s*/>|<v></v>)?\s*</c>"
)


def require_saved_values(path: Path, sheet: str) -> None:
    """Such a formula would read as an empty cell."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as book:
        content = _sheet_xml(book, sheet)
    if not _FORMULA.search(content):
        return
    cell = _UNCALCULATED.search(content)
    if cell:
        raise InputError(
            f"{path}: the cell {cell[1].decode()} holds a formula with no saved value. Open the "
            "workbook in a spreadsheet and save it, so that its formulas are calculated."
        )


def _sheet_xml(book: zipfile.ZipFile, sheet: str) -> bytes:
    """Empty unless the workbook is xlsx."""
    try:
        sheets = ElementTree.fromstring(book.read("xl/workbook.xml")).iterfind(".//{*}sheet")
        links = ElementTree.fromstring(book.read("xl/_rels/workbook.xml.rels"))
        attributes = {entry.get("name"): entry.attrib for entry in sheets}[sheet]
        link_id = next(value for key, value in attributes.items() if key.endswith("}id"))
        target = {link.get("Id"): link.attrib["Target"] for link in links}[link_id]
        member = target[1:] if target.startswith("/") else f"xl/{target}"
        return book.read(member)
    except KeyError, StopIteration, ElementTree.ParseError:
        return b""
