"""Birth years, from a column that may mix years and dates."""

import datetime
import re

import numpy as np
import pyarrow as pa

from mixspec.io.cells.dates import (
    ask_for_year,
    is_customary_day_first,
    may_start_with_year,
    parse_date,
)
from mixspec.io.table import Column

_YEAR = r"((?:18|19|20|21)\d\d)"
# Zeros and punctuation alone, or the date that a spreadsheet or database writes for none
_NOT_GIVEN = re.compile(r"[-0./:, ?]+|(1900-01-01|1899-12-3[01]|0001-01-01)( 00:00.*)?")
_WITH_YEAR = [
    re.compile(spelling)
    for spelling in (
        rf"{_YEAR}(?:[.,]\d+)?",  # 2024 and 2024.25
        rf"{_YEAR}(?:0\d|1[0-2])(?:[0-3]\d)?(?:\.0+)?",  # 202403 and 20240331
        rf"{_YEAR}[-/.]\d\d?(?:[-/.]00)?",  # no day
        rf"(?:00[-/.])?\d\d?[-/.]{_YEAR}",  # 03/2024 and 00.03.2024
    )
]
_SHORT_DATE = re.compile(r"\d\d?\D\d\d?\D\d\d?\b")  # 19-05-21
_SMALL_NUMBER = re.compile(r"[0-9]{1,3}(\.[0-9]+)?|1[0-7][0-9]{2}")  # below 1800
_SERIAL_DAY = re.compile(r"[0-9]{5}(\.[0-9]+)?")  # 45382, as a spreadsheet counts days
_SPREADSHEET_EPOCH = datetime.date(1899, 12, 30)
# 1970 to 2063. As days from 1960, which SAS and Stata count, these would be births after 2029.
_SERIALS = range(25_569, 60_000)


def birth_years(column: Column) -> tuple[np.ndarray, np.ndarray]:
    """Each row's year or NaN, and which rows hold something that is no year or date.

    Each distinct cell is read once. The arrays of these have a last entry for the empty cell.
    """
    values = column.values
    if pa.types.is_timestamp(values.type):
        values = values.cast(pa.date32(), safe=False)
    distinct = values.dictionary_encode()
    levels = Column(column.name, distinct.dictionary, column.positions).text().to_pylist()
    texts = ["" if not text or _NOT_GIVEN.fullmatch(text) else text for text in levels]
    codes = distinct.indices.cast(pa.int64()).fill_null(-1).to_numpy()
    is_year_first = _is_year_first(column, texts, codes)
    years = np.array([_calendar_year(text, is_year_first) for text in texts] + [np.nan])
    is_given = np.array([bool(text) for text in texts] + [False])

    # Simulations and textbooks count years or generations from 1.
    counted = np.array([_small_number(text) for text in texts] + [np.nan])
    if np.isfinite(counted)[codes].sum() > np.isfinite(years)[codes].sum():
        years = np.where(np.isnan(counted), years, counted)
    # Six digits that are no year and month show dates such as 310324, which can mimic both.
    six_digits = np.array([bool(re.fullmatch(r"\d{6}", text)) for text in texts] + [False])
    if (six_digits & np.isnan(years)).sum() > (six_digits & ~np.isnan(years)).sum():
        may_be_date = [bool(re.fullmatch(r"\d{5,6}", text)) for text in texts]
        years[:-1][may_be_date] = np.nan
    return years[codes], (is_given & np.isnan(years))[codes]


def _is_year_first(column: Column, texts: list[str], codes: np.ndarray) -> bool:
    """For dates such as 19-05-21: by the option `dates`, or the order that reads more of them."""
    if order := column.positions.origins[0].spelling.dates:
        return order == "ymd"
    if is_customary_day_first(texts):
        return False
    short = [text for text in texts if _SHORT_DATE.match(text)]
    years_if_first = np.array([_calendar_year(text, True) for text in short], float)
    years_if_last = np.array([_calendar_year(text, False) for text in short])
    years_if_first[[not may_start_with_year(text) for text in short]] = np.nan
    advantage = np.isfinite(years_if_first).sum() - np.isfinite(years_if_last).sum()
    differs = np.abs(years_if_first - years_if_last) > 0
    if advantage == 0 and differs.any():
        level = texts.index(short[differs.argmax()])
        raise column.error(int((codes == level).argmax()), ask_for_year())
    return bool(advantage > 0)


def _small_number(text: str) -> float:
    return float(text) if _SMALL_NUMBER.fullmatch(text) else np.nan


def _calendar_year(text: str, is_year_first: bool) -> float:
    """The order of day and month does not matter to it."""
    for spelling in _WITH_YEAR:
        if match := spelling.fullmatch(text):
            return float(match[1])
    if _SERIAL_DAY.fullmatch(text) and int(float(text)) in _SERIALS:
        return (_SPREADSHEET_EPOCH + datetime.timedelta(float(text))).year
    if is_year_first and may_start_with_year(text):
        date = parse_date(text, "ymd")
    else:
        date = parse_date(text, "dmy")
        if date is None:
            date = parse_date(text, "mdy")
    if date is None or not 1800 <= date.year < 2200:
        return np.nan
    has_century = str(date.year) in text
    return date.year if has_century or date <= datetime.date.today() else date.year - 100
