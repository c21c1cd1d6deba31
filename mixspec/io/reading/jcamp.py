"""JCAMP-DX files, decoded by nmrglue, as a table with a row for each point of each spectrum."""

import logging
import re
import warnings
from pathlib import Path

import numpy as np
import pyarrow as pa

from mixspec.errors import InputError
from mixspec.io.origin import Origin
from mixspec.io.reading.formats import MemoryPart, readable

log = logging.getLogger(__name__)

JCAMP_SUFFIXES = {".jdx", ".dx", ".jcm", ".jcamp"}

Block = dict[str, str]  # the value of each label, such as FIRSTX

# A label, such as ##FIRSTX=. Where files were joined end to end, a title need not start its line.
_LABEL = re.compile(r"(?im)(?:^[ \t]*##|##(?=TITLE *=))([^=\n]*)=?")
_COMMENT_OR_FILE_MARK = re.compile(r"\$\$.*|[\ufeff\x1a]")  # the marks are of a file's two ends
# Units such as "%t", "t (%)" and "transmittance"
_TRANSMITTANCE = re.compile(r"(%|percent)? ?(t|trans|transmi\w+) ?([(\[]?(%|percent)[)\]]?)?")
# Units such as "abs", "log(1/r)" and "-log(t)"
_ABSORBANCE = re.compile(r"(a|abs|absorbance)\b.*|log ?\(?1/[rt]\)?|-log ?\(?t\)?")
# In the packed forms, the letters J to R start a difference, and S to Z a count of repeats.
_ENDS_IN_DIFFERENCE = re.compile(r"[%J-Rj-r][\d.]*([S-Zs]\d*)?$")
# The point in 1000E23, where E is the packed digit 5, and no exponent
_BEFORE_SQUEEZED_FIVE = re.compile(r"^([\d.+-]+)(?=[Ee](?![+-]))")
_SPECTRUM_LABELS = ("XYDATA", "XYPOINTS")


class JcampPart(MemoryPart):
    """The column of values is named after the file's y units, or `value` if it is not known
    what those are."""

    def __init__(self, path: Path) -> None:
        self.path = path
        blocks = _blocks(path)
        units = {_label(block, "YUNITS", "").lower() for block in blocks}
        value_names = {_value_name(unit) or unit for unit in units}
        if len(value_names) != 1:
            raise InputError(
                f"{path} must hold spectra as XYDATA or XYPOINTS, all in the same units. Export "
                "them again."
            )
        try:
            spectra = [_spectrum(block) for block in blocks]
        except (ValueError, AttributeError, IndexError, TypeError) as error:
            raise InputError(f"{path} is damaged ({error}). Export it again.") from None
        points, values = np.hstack(spectra)
        titles = [_label(block, "TITLE", path.stem) for block in blocks]
        samples = np.repeat(titles, [spectrum.shape[1] for spectrum in spectra])
        value_name = _value_name(min(units))
        if value_name is None:
            self.unknown_units = min(units)
            value_name = "value"
        names = ["sample", "file", "wavenumber", value_name]
        columns = [samples, [str(path)] * len(points), points, values]
        super().__init__(Origin(str(path), "point"), names, list(map(pa.array, columns)))


def _value_name(units: str) -> str | None:
    if _TRANSMITTANCE.fullmatch(units):
        return "transmittance (%)" if "%" in units or "percent" in units else "transmittance"
    return "absorbance" if _ABSORBANCE.fullmatch(units) else None


def _records(path: Path) -> list[tuple[str, str]]:
    """Each label with its value. Case, spaces and dashes in a label do not count."""
    with readable(str(path)):
        text = path.read_text("utf-8", errors="replace")
    text = _COMMENT_OR_FILE_MARK.sub("", text)
    pieces = _LABEL.split(text)
    labels = [re.sub(r"[\s/_-]", "", label).upper() for label in pieces[1::2]]
    return list(zip(labels, map(str.strip, pieces[2::2]), strict=True))


def _blocks(path: Path) -> list[Block]:
    """The blocks that hold a spectrum."""
    spectra = []
    for block in _all_blocks(path):
        if _holds_spectrum(block):
            spectra.append(block)
        elif block.get("DATATYPE", "").upper() != "LINK":
            log.warning(
                "%s: the block %r holds no spectrum, and is not used.", path, block["TITLE"]
            )
    return spectra


def _holds_spectrum(block: Block) -> bool:
    return any(label in block for label in _SPECTRUM_LABELS)


def _all_blocks(path: Path) -> list[Block]:
    """Each ##TITLE with all up to its ##END. The library's own reader passes over damaged ones."""
    closed: list[Block] = []
    unclosed: list[tuple[Block, int]] = []  # each with the count of blocks closed before it
    for label, value in _records(path):
        if label == "TITLE":
            unclosed.append(({}, len(closed)))
        if not unclosed:
            if label in _SPECTRUM_LABELS:
                raise InputError(f"{path} has a spectrum with no ##TITLE. Export it again.")
            continue
        block, closed_before = unclosed[-1]
        if label == "END":
            _require_linked_blocks(path, block, len(closed) - closed_before)
            closed.append(block)
            unclosed.pop()
        elif label in _SPECTRUM_LABELS and label in block:
            raise InputError(f"{path} has two spectra under one ##TITLE. Export it again.")
        else:
            block.setdefault(label, value)
    if unclosed:
        title = unclosed[-1][0]["TITLE"]
        raise InputError(f"{path} is cut short: the block {title!r} has no ##END. Export it again.")
    return closed


def _require_linked_blocks(path: Path, link: Block, count: int) -> None:
    stated = link.get("BLOCKS", "")
    if not _holds_spectrum(link) and stated.isdecimal() and count < int(stated):
        raise InputError(
            f"{path} holds {count:,} of the {stated} blocks that its ##BLOCKS states. Export it "
            "again."
        )


def _label(block: Block, name: str, default: str | None = None) -> str:
    if block.get(name):
        return block[name]
    if default is None:
        raise ValueError(f"it has no {name}")
    return default


def _number(block: Block, name: str, default: str | None = None) -> float:
    return float(_label(block, name, default).replace(",", "."))


def _spectrum(block: Block) -> np.ndarray:
    """A row of points, and one of values."""
    label = "XYDATA" if "XYDATA" in block else "XYPOINTS"
    form, *lines = _label(block, label).splitlines()
    if "++" in form:  # (X++(Y..Y)): evenly spaced points, of which each line states its first
        values = _decoded(form, lines)
        points = np.linspace(_number(block, "FIRSTX"), _number(block, "LASTX"), len(values))
    else:
        cells = re.findall(r"[^,;\s]+", " ".join(lines))
        pairs = np.array(cells, float).reshape(-1, 2)
        points = pairs[:, 0] * _number(block, "XFACTOR", "1")
        values = pairs[:, 1]
    if len(values) != _number(block, "NPOINTS"):
        raise ValueError(f"it has {len(values):,} of its {_label(block, 'NPOINTS')} points")
    return np.array([points, values * _number(block, "YFACTOR", "1")])


def _decoded(form: str, lines: list[str]) -> np.ndarray:
    """Line by line, because the library skips the check values of the difference form.

    After a line that ends in a difference, the next starts with the same value again.
    """
    from nmrglue.fileio import jcampdx

    values: list[float] = []
    starts_with_check = False
    for line in map(str.strip, lines):
        if not line:
            continue
        spaced = _BEFORE_SQUEEZED_FIVE.sub(r"\1 ", line)
        with warnings.catch_warnings(action="ignore"):
            decoded = jcampdx.getdataarray({"XYDATA": [f"{form}\n{spaced}"]})
        if decoded is None:
            raise ValueError(f"the line {line[:30]!r} cannot be decoded")
        if starts_with_check:
            if not np.isclose(decoded[0], values[-1], rtol=1e-12):
                raise ValueError(f"the check value of the line {line[:30]!r} is wrong")
            decoded = decoded[1:]
        values.extend(decoded)
        starts_with_check = bool(_ENDS_IN_DIFFERENCE.search(line))
    return np.array(values)
