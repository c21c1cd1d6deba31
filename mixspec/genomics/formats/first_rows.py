"""The top of a table of calls, where an animal's row must not pass for a header or a title."""

import re
from collections.abc import Sequence
from contextlib import closing

from mixspec.errors import InputError
from mixspec.genomics.calls import NO_CALL
from mixspec.genomics.formats.text import GenotypeFile
from mixspec.io.cells.numbers import is_number
from mixspec.io.reading.declared import numbered_names
from mixspec.io.reading.delimited import DelimitedPart
from mixspec.io.reading.formats import Part
from mixspec.io.reading.workbook import WorkbookPart
from mixspec.io.table import MISSING

COPIES = {0.0: 0, 1.0: 1, 2.0: 2, 5.0: NO_CALL, 9.0: NO_CALL, -9.0: NO_CALL}
INVALID = 3
ROW_NUMBERS = ("", "unnamed: 0", "index")
ID_NAMES = ("id", "iid", "animal", "animal_id", "cow", "sample")

_SEPARATORS = re.compile(r'[\s,;|"]+')


def copies_in(cell: object) -> int:
    text = "" if cell is None else str(cell).strip()
    if text in MISSING:
        return NO_CALL
    number = text.replace(",", ".")
    return COPIES.get(float(number), INVALID) if is_number(number) else INVALID


def _numbers_the_snps(cells: Sequence[str]) -> bool:
    """As in the header id,0,1,2 or id,1,2,3."""
    first, *rest = cells
    numbers = [str(number) for number in range(len(cells))]
    return first.casefold() in ID_NAMES + ROW_NUMBERS and rest in (numbers[1:], numbers[:-1])


def _is_row_of_calls(cells: Sequence[str]) -> bool:
    """Whether most filled cells after the first are calls."""
    filled = [cell for cell in cells[1:] if cell]
    calls = sum(copies_in(cell) != INVALID for cell in filled)
    return 2 * calls > len(filled) and not _numbers_the_snps(cells)


def settle_header(part: Part) -> bool:
    """Whether the table names its SNPs. A first row of calls becomes part of its body."""
    if not isinstance(part, DelimitedPart | WorkbookPart) or _numbers_the_snps(part.names):
        return True
    if part.first_row != "data" and not _is_row_of_calls(part.names):
        return True
    names = list(part.commented_names)
    has_header = bool(names) and not _is_row_of_calls(names)
    part.name_columns(names if has_header else numbered_names(len(part.names)))
    return has_header


def require_no_calls_above(file: GenotypeFile, first_line: int) -> None:
    """The reader of tables skips what it takes for titles and comments above the first row."""
    with closing(file.lines()) as lines:
        for line, text in lines:
            if line >= first_line:
                return
            first, *rest = _SEPARATORS.split(text.lstrip('"'))
            rest = [cell for cell in rest if cell]
            if len(rest) > 1 and _is_row_of_calls([first, *rest]):
                raise InputError(
                    f"{file.place(line)} holds calls, but cannot be read as an animal's row. Give "
                    "it as many cells as the others, close any quote, and put an id that starts "
                    "with # in quotes. Or remove the line."
                )
