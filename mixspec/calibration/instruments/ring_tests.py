"""`standardise`."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from mixspec.calibration.instruments.standardisation import Standardisation
from mixspec.calibration.instruments.transfer import fit_transfer, transfer_matrix
from mixspec.calibration.recipe import Recipe, check_option
from mixspec.calibration.samples import SpectraOptions
from mixspec.errors import InputError, examples
from mixspec.io.cells.dates import dates
from mixspec.io.cells.labels import classes, row_keys
from mixspec.io.options import provenance, saved
from mixspec.io.reading.reader import PathLike, Source
from mixspec.io.table import Table
from mixspec.vocabulary import listed

_ROUND = np.timedelta64(7, "D")  # measurements this close together are of one ring test
_FOLDS = 5
_COLUMNS = ["instrument", "from", "until", "samples", "rms_before", "rms_after"]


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
    """Learn piecewise direct standardisation from samples that several instruments measured.

    `instrument`, `sample` and `date` name columns, and `window` counts the points on either side.
    With `date`, each ring test holds until that instrument's next, or for `valid_days`.
    """
    check_option("window", window, (int, 0, 100))
    check_option("factors", factors, (int, 1, 2 * window + 1))
    if valid_days is not None:
        check_option("valid_days", valid_days, (int, 1, 100_000))
        if date is None:
            raise InputError("--valid-days needs --date COL.")
    Standardisation.check_destination(out)
    reader = settings.reader()
    source = settings.open_spectra(reader, spectra)
    steps = Recipe(region=region).preprocessing(source.axis)
    samples = settings.join(reader, source.samples())
    table = samples.table
    absorbance = settings.absorbance(source, table, steps.points, np.arange(len(table)))
    rows = _measurements(table, instrument, listed(sample, split=True), date)[
        ~np.isnan(absorbance[:, 0])
    ]
    if (
        not (is_master := rows["instrument"].str.casefold() == str(master).casefold()).any()
        or is_master.all()
    ):
        found = examples(rows["instrument"].unique())
        raise InputError(
            f"--master must name one of two or more instruments, and {instrument} holds {found}."
        )

    transfers, fitted, used = [], [], np.zeros(len(table), bool)
    for name, start, end, pairs in _rounds(rows[~is_master], rows[is_master], valid_days):
        own, theirs = (
            np.array(
                [
                    absorbance[group[side].unique()].mean(axis=0)
                    for _, group in pairs.groupby("sample")
                ]
            )
            for side in ("row", "row_master")
        )
        if len(own) < factors + 3:
            raise InputError(
                f"Instrument {name} shares {len(own)} sample(s) with the "
                f"master{f' from {start}' * bool(date)}, "
                f"and {factors} factor(s) need {factors + 3}. Check --sample, or lower --factors."
            )
        used[pairs["row"]] = used[pairs["row_master"]] = True
        fitted.append(fit_transfer(own, theirs, steps.stretches, window, factors))
        after, fold = np.empty_like(own), np.arange(len(own)) % _FOLDS
        for k in np.unique(fold):
            bands, offsets = fit_transfer(
                own[fold != k], theirs[fold != k], steps.stretches, window, factors
            )
            after[fold == k] = own[fold == k] @ transfer_matrix(bands, steps.stretches).T + offsets
        errors = (float(np.sqrt(np.mean((values - theirs) ** 2))) for values in (own, after))
        transfers.append((name, start if date else None, end, len(own), *errors))

    periods = pd.DataFrame(transfers, columns=_COLUMNS).astype(dict.fromkeys(_COLUMNS[:3], "str"))
    arrays = {"points": steps.points, "stretches": steps.stretches}
    arrays |= {
        "bands": np.array([b for b, _ in fitted]),
        "offsets": np.array([o for _, o in fitted]),
    }
    reasons = np.where(
        np.isnan(absorbance[:, 0]), "no spectrum", "not measured by both instruments"
    )
    left_out = pd.DataFrame(table.positions.columns() | {"reason": reasons})[~used].reset_index(
        drop=True
    )
    name = rows["instrument"][is_master].iloc[0]
    document = {
        "master": name,
        "instrument_column": table[instrument].name,
        "date_column": date and table[date].name,
        "window": int(window),
        "factors": int(factors),
        "checksum": Standardisation.checksum(name, periods, arrays),
    }
    tables = {
        "transfers.csv": periods,
        "left_out.csv": left_out,
        "unmatched.csv": samples.unmatched,
    }
    return saved(
        Standardisation(document | provenance(reader), tables, arrays, {}, reader.paths()), out
    )


def _measurements(
    table: Table, instrument: str, sample: list[str], date: str | None
) -> pd.DataFrame:
    for name in [instrument, *sample, *[date or ""] * bool(date)]:
        if (text := table[name].text()).null_count:
            raise table[name].error(text.is_null().index(True).as_py(), "is missing. Fill it in.")
    return pd.DataFrame(
        {
            "row": np.arange(len(table)),
            "instrument": classes(table[instrument]).text().to_pandas(),
            "sample": row_keys(table, sample).to_pandas(),
            "day": dates(table[date]) if date else np.zeros(len(table), "datetime64[D]"),
        }
    )


def _rounds(
    others: pd.DataFrame, master: pd.DataFrame, valid_days: int | None
) -> Iterator[tuple[str, str, str | None, pd.DataFrame]]:
    """Instrument, first and last day, and its measurements beside the master's nearest in time."""
    for name, own in others.sort_values("day", kind="stable").groupby("instrument"):
        starts = [own["day"].iloc[0]]
        for day in own["day"].unique():
            if day - starts[-1] >= _ROUND:
                starts.append(day)
        for start, following in zip(starts, [*starts[1:], pd.NaT], strict=True):
            pairs = own[(own["day"] >= start) & ~(own["day"] >= following)].merge(
                master, on="sample", suffixes=("", "_master")
            )
            gap = (pairs["day"] - pairs["day_master"]).abs()
            expiry = start + pd.Timedelta(days=valid_days) if valid_days else pd.NaT
            end = pd.Series([following, expiry], dtype="datetime64[s]").min() - pd.Timedelta(days=1)
            last = None if pd.isna(end) else f"{end:%Y-%m-%d}"
            yield (
                name,
                f"{start:%Y-%m-%d}",
                last,
                pairs[gap == gap.groupby(pairs["sample"]).transform("min")],
            )
