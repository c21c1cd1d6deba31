"""Dates from cells. The order of day, month and year is never guessed."""

import contextlib
import datetime
import re

import numpy as np
import pyarrow as pa

from mixspec.io.table import Column

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_TIME = r"(?:[ T]\d{1,2}:\d\d(?::\d\d(?:\.\d+)?)?\s*(?:[AP]M|Z|[+-]\d\d:?\d\d)?)?"
_YEAR, _DAY, _NAME = r"(?P<y>\d{4}|\d\d)", r"(?P<d>\d\d?)(?:st|nd|rd|th)?", r"(?P<m>[a-z]{3,9})"
_SPELLINGS = [
    re.compile(spelling + _TIME, re.IGNORECASE)
    for spelling in (
        r"(?P<y>\d{4})[-/.](?P<m>\d\d?)[-/.](?P<d>\d\d?)",
        r"(?P<y>(?:19|20)\d\d)(?P<m>\d\d)(?P<d>\d\d)",
        rf"(?P<d>\d\d?)\. ?(?P<m>\d\d?)\. ?{_YEAR}",
        rf"(?P<first>\d\d?)[-/](?P<second>\d\d?)[-/]{_YEAR}",
        rf"{_DAY}[-/. ]*{_NAME}[-/., ]*{_YEAR}",
        rf"{_NAME}[. ]+{_DAY}[, ]+{_YEAR}",
    )
]
_YEAR_FIRST = re.compile(r"(?P<y>\d\d)[-/.](?P<m>\d\d?)[-/.](?P<d>\d\d?)" + _TIME, re.IGNORECASE)
_DAY_OR_MONTH_FIRST = _SPELLINGS[3]
_ORDERS = ("dmy", "mdy", "ymd")
ASK_FOR_YEAR = "could start or end with its year. Say which with --dates ymd, dmy or mdy."


def may_start_with_year(text: str) -> bool:
    """Whether it is spelt as 24-05-31 is."""
    return bool(_YEAR_FIRST.fullmatch(text))


def is_customary_day_first(texts: list[str]) -> bool:
    """With points, as in 31.05.24, the day comes first, unless it is too steady to be a day."""
    short = [text for text in texts if may_start_with_year(text)]
    if not short or any(text[2] != "." for text in short):
        return False
    firsts = {text[:2] for text in short}
    lasts = {text.split(".")[-1][:2] for text in short}
    return len(firsts) >= len(lasts) and all(parse_date(text, "dmy") for text in short)


def parse_date(text: str, order: str) -> datetime.date | None:
    spellings = _SPELLINGS
    if order == "ymd" and may_start_with_year(text):
        spellings = [_YEAR_FIRST]
    elif order == "ymd" and _DAY_OR_MONTH_FIRST.fullmatch(text):
        return None
    for spelling in spellings:
        if found := spelling.fullmatch(text):
            parts = found.groupdict()
            if "first" in parts:
                pair = parts["first"], parts["second"]
                parts["d"], parts["m"] = pair if order == "dmy" else pair[::-1]
            with contextlib.suppress(ValueError):
                name, year = parts["m"], int(parts["y"])
                month = int(name) if name.isdigit() else _MONTHS.index(name[:3].lower()) + 1
                century = 0 if year >= 100 else 1900 if year >= 69 else 2000  # as POSIX reads %y
                return datetime.date(century + year, month, int(parts["d"]))
    return None


def is_date(text: str) -> bool:
    return any(parse_date(text, order) for order in _ORDERS)


def readings(texts: list[str], order: str | None) -> list[list[datetime.date]]:
    """Each distinct way to read all of these as dates: none, one or, if ambiguous, several."""
    if order == "ymd" and not any(map(may_start_with_year, texts)):
        order = None  # it says nothing of 31/05/2024
    found: list[list[datetime.date]] = []
    possible = ("dmy", "mdy") if is_customary_day_first(texts) else _ORDERS
    for candidate in [order] if order else possible:
        parsed = [date for text in texts if (date := parse_date(text, candidate))]
        if len(parsed) == len(texts) and parsed not in found:
            found.append(parsed)
    return found


def dates(column: Column) -> np.ndarray:
    """Days as datetime64, with NaT for missing cells."""
    if pa.types.is_timestamp(column.values.type) or pa.types.is_date(column.values.type):
        return np.asarray(
            column.values.cast(pa.date32(), safe=False).to_numpy(zero_copy_only=False)
        )
    encoded = column.text().dictionary_encode()
    texts, codes = encoded.dictionary.to_pylist(), encoded.indices.fill_null(-1).to_numpy()
    found = readings(texts, column.positions.origins[0].spelling.dates)
    if len(found) == 1:
        return np.array([*found[0], None], "datetime64[D]")[codes]
    if found:
        level = next(k for k, date in enumerate(found[0]) if date != found[-1][k])
        problem = "could be day/month or month/day. Say which with --dates dmy or --dates mdy."
        if found[0][level].year != found[-1][level].year:
            problem = ASK_FOR_YEAR
    else:
        order = column.positions.origins[0].spelling.dates or "dmy"
        bad = [k for k, text in enumerate(texts) if not parse_date(text, order)]
        level = next((k for k in bad if not is_date(texts[k])), bad[0])
        problem = "is not a date, or not in the order of the others. Write it as 2024-03-31."
    raise column.error(int((codes == level).argmax()), problem)
