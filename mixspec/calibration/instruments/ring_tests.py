"""The job `standardise`: transfers from the samples that several instruments measured."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mixspec.calibration.instruments.standardisation import Standardisation
from mixspec.calibration.instruments.transfer import fit_transfer, transfer_matrix
from mixspec.calibration.recipe import Recipe
from mixspec.calibration.samples import SpectraOptions
from mixspec.errors import InputError, examples
from mixspec.io.cells.dates import dates
from mixspec.io.cells.labels import classes, row_keys
from mixspec.io.options import provenance, saved
from mixspec.io.reading.reader import PathLike, Source
from mixspec.io.table import Table
from mixspec.naming import option
from mixspec.vocabulary import listed

_ROUND = np.timedelta64(7, "D")  # measurements this close together are of one ring test
_FOLDS = 5


@dataclass(frozen=True, eq=False)
class _RingTest:
    """One instrument's measurements, each beside the master's that is nearest in time."""

    instrument: str
    first_day: str | None
    last_day: str | None
    pairs: pd.DataFrame

    def mean_spectra(self, absorbance: np.ndarray, side: str) -> np.ndarray:
        """By sample, over the rows that the column `side` of the pairs names."""
        by_sample = self.pairs.groupby("sample")
        return np.array([absorbance[pairs[side].unique()].mean(axis=0) for _, pairs in by_sample])


def standardise(
    spectra: Source,
    *,
    instrument: str,
    master: str | int,
    sample: str | Sequence[str],
    date: str | None = None,
    valid_days: int | None = None,
    window: int = 5,
    factors: int = 2,
    region: str | None = None,
    out: PathLike | None = None,
    settings: SpectraOptions,
) -> Standardisation:
    """Fit a piecewise direct standardisation for each instrument and ring test."""
    width = 2 * window + 1
    if factors > width:
        raise InputError(
            f"{option('window', window)} gives {width} point(s), too few for {factors} factors. "
            f"Widen it, or lower {option('factors')}."
        )
    if valid_days is not None and date is None:
        raise InputError(f"{option('valid_days')} needs {option('date')}.")
    Standardisation.check_destination(out)
    reader = settings.reader()
    source = settings.open_spectra(reader, spectra)
    steps = Recipe(region=region).preprocessing(source.axis)
    samples = settings.join(reader, source.samples())
    table = samples.table
    absorbance = settings.absorbance(source, table, steps.points, np.arange(len(table)))
    has_spectrum = ~np.isnan(absorbance[:, 0])
    rows = _measurements(table, instrument, listed(sample, split=True), date)[has_spectrum]
    is_master = _is_master(rows["instrument"], master, instrument)
    tests = list(_ring_tests(rows[~is_master], rows[is_master], valid_days, is_dated=bool(date)))
    transfers, bands, offsets = _fit_transfers(tests, absorbance, steps.stretches, window, factors)

    arrays = {
        "points": steps.points,
        "stretches": steps.stretches,
        "bands": bands,
        "offsets": offsets,
    }
    master_name = rows["instrument"][is_master].iloc[0]
    document = {
        "master": master_name,
        "instrument_column": table[instrument].name,
        "date_column": table[date].name if date else None,
        "window": int(window),
        "factors": int(factors),
        "checksum": Standardisation.checksum(master_name, transfers, arrays),
    }
    document |= provenance(reader)
    tables = {
        "transfers.csv": transfers,
        "left_out.csv": _left_out(table, tests, has_spectrum),
        "unmatched.csv": samples.unmatched,
    }
    return saved(Standardisation(document, tables, arrays, _inputs=reader.paths()), out)


def _measurements(
    table: Table, instrument: str, sample: list[str], date: str | None
) -> pd.DataFrame:
    """The instrument, sample and day of each row. Without dates, all share one day."""
    required = [instrument, *sample]
    if date:
        required.append(date)
    for name in required:
        text = table[name].text()
        if text.null_count:
            raise table[name].error(text.is_null().index(True).as_py(), "is missing. Fill it in.")
    return pd.DataFrame(
        {
            "row": np.arange(len(table)),
            "instrument": classes(table[instrument]).text().to_pandas(),
            "sample": row_keys(table, sample).to_pandas(),
            "day": dates(table[date]) if date else np.zeros(len(table), "datetime64[D]"),
        }
    )


def _is_master(instruments: pd.Series, master: str | int, column: str) -> pd.Series:
    is_master = instruments.str.casefold() == str(master).casefold()
    if not is_master.any() or is_master.all():
        raise InputError(
            f"{option('master')} must name one of two or more instruments, and {column} holds "
            f"{examples(instruments.unique())}."
        )
    return is_master


def _ring_tests(
    others: pd.DataFrame, master: pd.DataFrame, valid_days: int | None, is_dated: bool
) -> Iterator[_RingTest]:
    for name, measured in others.sort_values("day", kind="stable").groupby("instrument"):
        days = measured["day"]
        starts = [days.iloc[0]]
        for day in days.unique():
            if day - starts[-1] >= _ROUND:
                starts.append(day)
        for start, following in zip(starts, [*starts[1:], pd.NaT], strict=True):
            in_test = (days >= start) & ~(days >= following)  # No day compares as later than NaT.
            pairs = measured[in_test].merge(master, on="sample", suffixes=("", "_master"))
            gap = (pairs["day"] - pairs["day_master"]).abs()
            is_nearest = gap == gap.groupby(pairs["sample"]).transform("min")
            yield _RingTest(
                instrument=name,
                first_day=f"{start:%Y-%m-%d}" if is_dated else None,
                last_day=_last_day(start, following, valid_days),
                pairs=pairs[is_nearest],
            )


def _last_day(start: pd.Timestamp, following: pd.Timestamp, valid_days: int | None) -> str | None:
    """The day before the next ring test or the expiry, whichever comes first."""
    expiry = start + pd.Timedelta(days=valid_days) if valid_days else pd.NaT
    end = pd.Series([following, expiry], dtype="datetime64[s]").min()
    if pd.isna(end):
        return None
    return f"{end - pd.Timedelta(days=1):%Y-%m-%d}"


def _fit_transfers(
    tests: list[_RingTest], absorbance: np.ndarray, stretches: np.ndarray, window: int, factors: int
) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    """A table with a row for each ring test, and their bands and offsets."""
    rows = []
    all_bands = []
    all_offsets = []
    for test in tests:
        spectra = test.mean_spectra(absorbance, "row")
        master = test.mean_spectra(absorbance, "row_master")
        _require_enough_samples(test, len(spectra), factors)
        bands, offsets = fit_transfer(spectra, master, stretches, window, factors)
        all_bands.append(bands)
        all_offsets.append(offsets)
        standardised = _cross_validated(spectra, master, stretches, window, factors)
        rows.append(
            {
                "instrument": test.instrument,
                "from": test.first_day,
                "until": test.last_day,
                "samples": len(spectra),
                "rms_before": _rms(spectra - master),
                "rms_after": _rms(standardised - master),
            }
        )
    table = pd.DataFrame(rows).astype({"instrument": "str", "from": "str", "until": "str"})
    return table, np.array(all_bands), np.array(all_offsets)


def _require_enough_samples(test: _RingTest, count: int, factors: int) -> None:
    needed = factors + 3
    if count < needed:
        since = f" from {test.first_day}" if test.first_day else ""
        raise InputError(
            f"Instrument {test.instrument} shares {count} sample(s) with the master{since}, and "
            f"{factors} factor(s) need {needed}. Check {option('sample')}, or lower "
            f"{option('factors')}."
        )


def _cross_validated(
    spectra: np.ndarray, master: np.ndarray, stretches: np.ndarray, window: int, factors: int
) -> np.ndarray:
    """Each spectrum, standardised by a transfer that was fitted without it."""
    standardised = np.empty_like(spectra)
    folds = np.arange(len(spectra)) % _FOLDS
    for fold in np.unique(folds):
        held = folds == fold
        bands, offsets = fit_transfer(spectra[~held], master[~held], stretches, window, factors)
        standardised[held] = spectra[held] @ transfer_matrix(bands, stretches).T + offsets
    return standardised


def _rms(differences: np.ndarray) -> float:
    return float(np.sqrt(np.mean(differences**2)))


def _left_out(table: Table, tests: list[_RingTest], has_spectrum: np.ndarray) -> pd.DataFrame:
    is_used = np.zeros(len(table), bool)
    for test in tests:
        is_used[test.pairs["row"]] = True
        is_used[test.pairs["row_master"]] = True
    reasons = np.where(has_spectrum, "not measured by both instruments", "no spectrum")
    listing = pd.DataFrame(table.positions.columns() | {"reason": reasons})
    return listing[~is_used].reset_index(drop=True)
