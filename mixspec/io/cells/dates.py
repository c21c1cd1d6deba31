"""Dates from cells. The order of day, month and year is never guessed."""

import contextlib
import datetime
import re

import numpy as np
import pyarrow as pa

from mixspec.io.table import Column
from mixspec.naming import option

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
# Any time of day that follows, such as " 6:30 PM" or "T18:30:00+01:00"
_TIME = r"(?:[ T]\d{1,2}:\d\d(?::\d\d(?:\.\d+)?)?\s*(?:[AP]M|Z|[+-]\d\d:?\d\d)?)?"
_YEAR = r"(?P<y>\d{4}|\d\d)"
_DAY = r"(?P<d>\d\d?)(?:st|nd|rd|th)?"
_MONTH_NAME = r"(?P<m>[a-z]{3,9})"
_SPELLINGS = [
    re.compile(spelling + _TIME, re.IGNORECASE)
    for spelling in (
        r"(?P<y>\d{4})[-/.](?P<m>\d\d?)[-/.](?P<d>\d\d?)",  # 2024-03-31
        r"(?P<y>(?:19|20)\d\d)(?P<m>\d\d)(?P<d>\d\d)",  # 20240331
        rf"(?P<d>\d\d?)\. ?(?P<m>\d\d?)\. ?{_YEAR}",  # 31.03.2024
        rf"(?P<first>\d\d?)[-/](?P<second>\d\d?)[-/]{_YEAR}",  # 31/03/2024 or 03/31/2024
        rf"{_DAY}[-/. ]*{_MONTH_NAME}[-/., ]*{_YEAR}",  # 31 March 2024
        rf"{_MONTH_NAME}[. ]+{_DAY}[, ]+{_YEAR}",  # March 31st, 2024
    )
]
# 24-03-31
_YEAR_FIRST = re.compile(r"(?P<y>\d\d)[-/.](?P<m>\d\d?)[-/.](?P<d>\d\d?)" + _TIME, re.IGNORECASE)
_DAY_OR_MONTH_FIRST = _SPELLINGS[3]
_ORDERS = ("dmy", "mdy", "ymd")


def ask_for_year() -> str:
    """What a message says of a date such as 19-05-21."""
    return f"could start or end with its year. Say which with {option('dates', 'ymd')}, dmy or mdy."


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
        if match := spelling.fullmatch(text):
            with contextlib.suppress(ValueError):
                return _date_of(match.groupdict(), order)
    return None


def _date_of(fields: dict[str, str], order: str) -> datetime.date:
    """From the groups of a spelling. It raises ValueError if there is no such date."""
    if "first" not in fields:
        day, month = fields["d"], fields["m"]
    elif order == "dmy":
        day, month = fields["first"], fields["second"]
    else:
        month, day = fields["first"], fields["second"]
    month_number = int(month) if month.isdigit() else _MONTHS.index(month[:3].lower()) + 1
    year = int(fields["y"])
    if year < 100:
        year += 1900 if year >= 69 else 2000  # as POSIX reads %y
    return datetime.date(year, month_number, int(day))


def is_date(text: str) -> bool:
    return any(parse_date(text, order) for order in _ORDERS)


def readings(texts: list[str], order: str | None) -> list[list[datetime.date]]:
    """Each distinct way to read all of these as dates: none, one or, if ambiguous, several."""
    if order == "ymd" and not any(map(may_start_with_year, texts)):
        order = None  # it says nothing of 31/05/2024
    candidates: tuple[str, ...] = _ORDERS
    if order:
        candidates = (order,)
    elif is_customary_day_first(texts):
        candidates = ("dmy", "mdy")
    distinct: list[list[datetime.date]] = []
    for candidate in candidates:
        attempts = [parse_date(text, candidate) for text in texts]
        parsed = [date for date in attempts if date is not None]
        if len(parsed) == len(texts) and parsed not in distinct:
            distinct.append(parsed)
    return distinct


def dates(column: Column) -> np.ndarray:
    """Days as datetime64, with NaT for missing cells."""
    if pa.types.is_timestamp(column.values.type) or pa.types.is_date(column.values.type):
        return np.asarray(
            column.values.cast(pa.date32(), safe=False).to_numpy(zero_copy_only=False)
        )
    encoded = column.text().dictionary_encode()
    texts = encoded.dictionary.to_pylist()
    codes = encoded.indices.fill_null(-1).to_numpy()
    ways = readings(texts, column.positions.origins[0].spelling.dates)
    if len(ways) == 1:
        return np.array([*ways[0], None], "datetime64[D]")[codes]
    if ways:
        level = next(k for k, date in enumerate(ways[0]) if date != ways[-1][k])
        if ways[0][level].year != ways[-1][level].year:
            problem = ask_for_year()
        else:
            problem = (
                "could be day/month or month/day. Say which with "
                f"{option('dates', 'dmy')} or {option('dates', 'mdy')}."
            )
    else:
        order = column.positions.origins[0].spelling.dates or "dmy"
        unread = [k for k, text in enumerate(texts) if not parse_date(text, order)]
        level = next((k for k in unread if not is_date(texts[k])), unread[0])
        problem = "is not a date, or not in the order of the others. Write it as 2024-03-31."
    raise column.error(int((codes == level).argmax()), problem)
