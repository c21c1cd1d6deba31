"""Leaving ruined spectra out of a model, and listing them."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from mixspec.calibration.application import Applied
from mixspec.calibration.calibration import Calibration
from mixspec.errors import InputError
from mixspec.io.cells.missing import MissingCodes
from mixspec.io.cells.numbers import numbers
from mixspec.io.table import Column, Table
from mixspec.model.conditions import satisfied
from mixspec.model.edits import Edits
from mixspec.model.variables import Variables
from mixspec.naming import option
from mixspec.spectra.ruined import MOST_GLOBAL_H, MOST_RUINED, measure_spectra

LISTING = "ruined_spectra.csv"
PREDICTED_MEASURES = ("distance", "flat")  # the columns that `measures_of_predictions` reads
_FLAG = "ruined_spectrum"
_MEASURES = ["global_h", "gain", "departure", "flat"]
_ALWAYS_FEW = 3  # spectra, whatever their share
_FEWEST_FOR_OWN_MEDIAN = 30


@dataclass(frozen=True, eq=False)
class Screened:
    table: Table
    edits: Edits  # which leave the ruined spectra out
    listing: pd.DataFrame
    notes: list[str]


def measures_of_applied(applied: Applied, calibration: Calibration) -> pd.DataFrame:
    """The global H sees what harms this calibration; the signatures see what SNV hides from it."""
    signatures = applied.signatures
    is_small = len(signatures) < _FEWEST_FOR_OWN_MEDIAN
    reference = calibration.training.signatures if is_small else signatures
    predicted = measures_of_predictions(applied.samples.table)
    measures = measure_spectra(signatures, reference, predicted["flat"].to_numpy())
    return measures.assign(
        global_h=predicted["global_h"], ruined=measures["ruined"] | predicted["ruined"]
    )


def measures_of_predictions(table: Table) -> pd.DataFrame:
    """For the output of `predict`, which holds the global H as `distance`."""
    global_h = numbers(table["distance"]) if "distance" in table else np.full(len(table), np.nan)
    is_flat = numbers(table["flat"]) == 1 if "flat" in table else np.zeros(len(table), bool)
    ruined = is_flat | (global_h > MOST_GLOBAL_H)
    return pd.DataFrame({"global_h": global_h, "flat": is_flat, "ruined": ruined})


def screen(
    table: Table, measures: pd.DataFrame, edits: Edits, missing: MissingCodes, keep_ruined: bool
) -> Screened:
    """`measures` has a row for each of the table's. Rows that the edits remove do not count."""
    ruined = measures["ruined"].to_numpy()
    wanted = np.ones(len(table), bool) if edits.unmatched is None else ~edits.unmatched
    if ruined.any():
        variables = Variables(table, missing, set())
        for condition in edits.keep:
            wanted &= satisfied(condition, variables)
    rows = np.flatnonzero(ruined & wanted)
    listing = _listing(table, measures, rows)
    keeping = option("keep_ruined_spectra", True)
    if not len(rows):
        return Screened(table, edits, listing, [])

    source = table.positions.name
    finding = f"{len(rows):,} of {wanted.sum():,} spectra of {source} are far beyond real milk"
    if keep_ruined:
        note = f"{finding}, and were kept: their animals' EBVs can be far off. See {LISTING}."
        return Screened(table, edits, listing, [note])
    if len(rows) > max(MOST_RUINED * wanted.sum(), _ALWAYS_FEW):
        raise InputError(
            f"{finding}, the first in {table.positions.describe(rows[0])}. So many point to "
            "another instrument or scale. Standardise them (`standardise`), leave them "
            f"out with {option('keep')}, or use them as they are with {keeping}."
        )
    flag = Column(_FLAG, pa.array(ruined.astype(np.int8)), table.positions)
    edits = replace(edits, keep=[*edits.keep, f"{_FLAG} == 0"])
    note = f"{finding}, and were left out. {LISTING} lists them; {keeping} keeps them."
    return Screened(table.with_columns([flag]), edits, listing, [note])


def _listing(table: Table, measures: pd.DataFrame, rows: np.ndarray) -> pd.DataFrame:
    """`sample` is the table's first column, which usually names it."""
    listing = pd.DataFrame(table.positions.take(rows).columns()).astype({"file": "str"})
    first = table.columns[0].values.take(rows)
    listing["sample"] = first.cast(pa.large_string()).to_pandas()
    listing[_MEASURES] = measures.iloc[rows].reindex(columns=_MEASURES).to_numpy(float)
    return listing
