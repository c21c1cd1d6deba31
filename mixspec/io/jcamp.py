"""JCAMP-DX files, decoded by nmrglue, as a table with a row for each point of each spectrum."""

import re
import warnings
from pathlib import Path

import numpy as np
import pyarrow as pa

from mixspec.errors import InputError
from mixspec.io.formats import MemoryPart, readable
from mixspec.io.origin import Origin

JCAMP_SUFFIXES = {".jdx", ".dx", ".jcm", ".jcamp"}

Block = dict[str, list[str]]  # the values of each label, such as FIRSTX

_ENDS_IN_DIFFERENCE = re.compile(r"[%J-Rj-r][\d.]*([S-Zs]\d*)?$")
_BEFORE_SQUEEZED_FIVE = re.compile(r"^([\d.+-]+)(?=[Ee](?![+-]))")  # which is no exponent


class JcampPart(MemoryPart):
    """The column of values is named after the file's y units."""

    def __init__(self, path: Path) -> None:
        self.path = path
        blocks = _blocks(path)
        units = {_label(block, "YUNITS", "value").lower() for block in blocks}
        if len(units) != 1:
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
        columns = [samples, [str(path)] * len(points), points, values]
        names = ["sample", "file", "wavenumber", _value_name(units.pop())]
        super().__init__(Origin(str(path), "point"), names, [pa.array(c) for c in columns])


def _value_name(units: str) -> str:
    if "transmi" in units:
        return "transmittance (%)" if "%" in units else "transmittance"
    return "absorbance" if "absorbance" in units else "value"


def _blocks(path: Path) -> list[Block]:
    from nmrglue.fileio import jcampdx  # slow to load

    with readable(str(path)), warnings.catch_warnings(action="ignore"):  # of finding no NMR data
        content, _ = jcampdx.read(str(path))
    by_type = [blocks for key, blocks in content.items() if key.startswith("_datatype_")]
    blocks = [block for same_type in by_type for block in same_type]
    return [block for block in blocks if "XYDATA" in block or "XYPOINTS" in block]


def _label(block: Block, name: str, default: str | None = None) -> str:
    if name in block:
        return block[name][0]
    if default is None:
        raise ValueError(f"it has no {name}")
    return default


def _number(block: Block, name: str, default: str | None = None) -> float:
    return float(_label(block, name, default).replace(",", "."))


def _spectrum(block: Block) -> np.ndarray:
    """A row of points, and one of values."""
    form, *lines = _label(block, "XYDATA" if "XYDATA" in block else "XYPOINTS").splitlines()
    if "++" in form:
        values = _decoded(form, lines)
        points = np.linspace(_number(block, "FIRSTX"), _number(block, "LASTX"), len(values))
    else:
        pairs = np.array(re.findall(r"[^,;\s]+", " ".join(lines)), float).reshape(-1, 2)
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
    for line in filter(None, map(str.strip, lines)):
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
