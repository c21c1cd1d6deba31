"""Which headers name spectral points, and which block of them is the spectrum."""

import re
from collections import Counter

from mixspec.errors import InputError, examples
from mixspec.naming import option

Block = dict[int, float]  # each point's number, by the header's place

AXIS_NAME = re.compile(
    r"(?i)(pins?([ _.]?(number|no))?|points?|wave[ _.]?(number|length).*|wn|freq(uency)?|nm"
    r"|cm\^?-1|cm⁻¹|1/cm)([ _]?[(\[].*)?"
)
NO_PREFIX = "none"

_NUMBER = r"\d+(?:[.,]\d+(?:e[+-]?\d{1,3})?|e\+\d{1,3})?"
_UNIT = r"[ _]*(?:[.(\[]*(?:cm-1|cm\^-1|cm⁻¹|1/cm|cm[._]+1|nm|abs|absorbance)\.?)?[)\]]?"
_HEADER = re.compile(rf"(?P<prefix>(?:[^\W\d]|[. (\[])*?)(?P<value>{_NUMBER}){_UNIT}", re.I)
_TWO_NUMBERS = re.compile(rf"(?P<prefix>[^\W\d]+)(?P<first>\d+)_(?P<second>{_NUMBER}){_UNIT}", re.I)
_HUNDREDS = re.compile(r"\d{3}([.,]\d+)?")
_THOUSANDS = re.compile(r"[1-9]\d?([.,\s'])(\d{3})([.,]\d+)?")
_FEWEST_BARE, _FEWEST_PREFIXED = 3, 8
_SURELY_SPECTRAL = 50  # more columns than a list of fatty acids or of scores has
# Prefixes that programs add, which say nothing of what was measured
_NEUTRAL = {"", "x", "v", "var", "col", "column", "pin", "p", "w", "wn", "wl", "wave", "wavenumber"}


def spectral_blocks(headers: list[str]) -> dict[str, Block]:
    """By prefix, the families of headers such as 941, X941, x1003_86, VAR_240 or Rep2_941."""
    families: dict[str, Block] = {}
    has_hundreds = any(_HUNDREDS.fullmatch(header) for header in headers)
    stems = Counter(header.rpartition("_")[0] for header in headers)
    for place, header in enumerate(headers):
        parsed = _prefix_and_number(header, has_hundreds, stems)
        if parsed is not None:
            prefix, number = parsed
            family = families.setdefault(prefix.lower(), {})
            family[place] = float(number.replace(",", "."))
    blocks = {}
    for prefix, family in families.items():
        fewest = _FEWEST_PREFIXED if prefix else _FEWEST_BARE
        if len(family) >= fewest:
            blocks[prefix] = family
    return blocks


def _prefix_and_number(
    header: str, has_hundreds: bool, stems: Counter[str]
) -> tuple[str, str] | None:
    """None if the header names no point. `stems` counts what precedes the headers' last `_`."""
    match = _HEADER.fullmatch(_ungrouped(header, has_hundreds))
    if match:
        return match["prefix"], match["value"]
    match = _TWO_NUMBERS.fullmatch(header)
    if not match:
        return None
    stem = match["prefix"] + match["first"]
    if stems[stem] >= _FEWEST_PREFIXED:  # as in Rep2_941
        return f"{stem}_", match["second"]
    if match["second"].isdecimal():  # as in x1003_86
        return match["prefix"], f"{match['first']}.{match['second']}"
    return None


def spectral_values(headers: list[str]) -> Block:
    """The largest block; empty if there is none."""
    return max(spectral_blocks(headers).values(), key=len, default={})


def are_numbered_samples(labels: list[str]) -> bool:
    """Labels such as S1, S2, S3 may number points, but more often they number samples."""
    blocks = spectral_blocks(labels)
    prefix = max(blocks, key=lambda prefix: len(blocks[prefix]), default="")
    if _key(prefix) in _NEUTRAL:
        return False
    numbers = sorted(blocks[prefix].values())
    return numbers[-1] - numbers[0] == len(numbers) - 1


def _ungrouped(header: str, has_hundreds: bool) -> str:
    """1,004 beside 996 is a thousand and four; alone, it could be micrometres."""
    grouped = _THOUSANDS.fullmatch(header)
    if not grouped:
        return header
    separator, _, decimals = grouped.groups()
    if has_hundreds or decimals or separator not in ".,":
        return header.replace(separator, "", 1)
    return header


def choose_block(
    headers: list[str], source: str, asked: str | None = None, expected: str | None = None
) -> tuple[str, Block]:
    """The prefix and the points of the spectrum.

    `asked` is the user's prefix. `expected` is that of the calibration, or of an earlier file.
    """
    blocks = {}
    for prefix, block in spectral_blocks(headers).items():
        spelt = headers[min(block)][: len(prefix)]
        blocks[spelt or NO_PREFIX] = block
    wanted = expected if asked is None else asked
    matching = [prefix for prefix in blocks if wanted is not None and _key(prefix) == _key(wanted)]
    if len(matching) == 1:
        return matching[0], blocks[matching[0]]
    if asked in blocks:
        return asked, blocks[asked]
    if asked is not None:
        raise InputError(
            f"{source} has no spectral columns that start with {asked!r}. "
            f"{option('spectral_columns')} takes {examples(list(blocks))}."
        )

    largest = max(len(block) for block in blocks.values())
    fewest = min(_SURELY_SPECTRAL, largest / 2)
    candidates = [prefix for prefix, block in blocks.items() if len(block) >= fewest]
    if len(candidates) > 1:
        raise InputError(
            f"{source} has {len(candidates)} blocks of spectral columns, with the prefixes "
            f"{examples(candidates)}. Name the samples' own with "
            f"{option('spectral_columns', 'PREFIX')}."
        )
    prefix = candidates[0]
    if expected is not None and not {_key(expected), _key(prefix)} & _NEUTRAL:
        raise InputError(
            f"The spectral columns of {source} start with {prefix!r}, and those of the "
            f"calibration or the first file with {expected!r}. If they hold the same measurement, "
            f"use {option('spectral_columns', prefix)}, or name them alike."
        )
    return prefix, blocks[prefix]


def _key(prefix: str) -> str:
    """A prefix without its case and punctuation, for comparing it with others."""
    key = prefix.lower().strip("_. *([")
    return "" if key == NO_PREFIX else key
