"""Lines that start with #. They are no data, unless the # belongs to the first cell."""

import logging
import re
from dataclasses import dataclass, field

import numpy as np

from mixspec.errors import InputError
from mixspec.io.origin import Origin

log = logging.getLogger(__name__)

# A spreadsheet's errors, and the labels of a Foss export, are cells.
_CELLS = r"(?:N/A|n/a|[A-Z]+(?:/0)?!|NAME\?|inWS|inJob|Sub)(?:[,;|\s]|$)"
_COMMENT = rf" *#(?!{_CELLS})"  # "# sold", but not "#N/A,"
_COMMENT_START = re.compile(_COMMENT)
COMMENT_LINE = re.compile(rf"(?m)^{_COMMENT}[^\r\n]*".encode())
# More commented rows than both this count and this share of the lines stop the run.
_FEW = 10
_SMALL_SHARE = 0.1


def is_comment(line: str) -> bool:
    return bool(_COMMENT_START.match(line))


def may_hold_comments(block: bytes) -> bool:
    """Quick, even where #N/A is common. The block ends in a line feed."""
    if b"#" not in block:
        return False
    characters = np.frombuffer(block, np.uint8)
    before = characters[np.flatnonzero(characters == ord("#")) - 1]
    return bool(np.isin(before, list(b"\n ")).any())


def find_comments(lines: list[str]) -> set[int]:
    """The places of the comments among a file's first lines, or a sheet's first cells.

    Where every row under the header starts with #, it is the ids that do, and there are none.
    """
    places = {k for k, line in enumerate(lines) if is_comment(line)}
    others = [k for k, line in enumerate(lines) if line.strip() and k not in places]
    below = [k for k in places if not others or k > others[0]]
    ids_start_with_hash = len(others) < 2 and len(below) >= 2
    return set() if ids_start_with_hash else places


@dataclass
class CommentedRows:
    """Comments that have the cells of a row. They may be data, so they never go unsaid."""

    origin: Origin
    rows: dict[int, str] = field(default_factory=dict)  # by line
    is_reported: bool = False

    def report(self, line_count: int) -> None:
        if self.is_reported or not self.rows:
            return
        first = min(self.rows)
        finding = (
            f"{self.origin.name}: {len(self.rows):,} row(s) start with #, the first in "
            f"{self.origin.unit} {first} ({self.rows[first][:40]!r})."
        )
        if len(self.rows) > max(_FEW, _SMALL_SHARE * line_count):
            raise InputError(
                f"{finding} So many may be data. Remove them if they are comments; if they are "
                "ids, put them in quotes or start the rows with another column."
            )
        log.warning("%s They are left out as comments.", finding)
        self.is_reported = True
