"""`calibrate`."""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from mixspec.api.options import listed, provenance, saved
from mixspec.api.samples import SpectraOptions
from mixspec.calibration.calibration import Calibration, Preprocessing
from mixspec.calibration.training import Recipe, train
from mixspec.calibration.validation import (
    FactorRule,
    agreement,
    assign_folds,
    require_grouping_choice,
)
from mixspec.errors import InputError
from mixspec.io.labels import classes, cross, index_of, keys
from mixspec.io.read import PathLike, Source
from mixspec.io.table import Table
from mixspec.spectra.axis import stretches
from mixspec.spectra.filters import SavitzkyGolay
from mixspec.spectra.reading import SpectraSource
from mixspec.spectra.regions import WITHOUT_WATER, region_mask

log = logging.getLogger(__name__)

_HIGHEST_EMSC_DEGREE = 6


def calibrate(
    spectra: Source,
    *,
    trait: str,
    method: str = "pls",
    factors: int | None = None,
    max_factors: int = 20,
    factor_rule: FactorRule = "first-minimum",
    scale: bool = False,
    region: str | None = None,
    savgol: str | Sequence[int] | None = None,
    emsc: int | None = None,
    group: str | None = None,
    folds: int = 10,
    test: Source | None = None,
    seed: int = 1,
    out: PathLike | None = None,
    **options: Any,
) -> Calibration:
    """Calibrate spectra to a trait by PLS, and validate the calibration.

    `savgol` is (window, degree, derivative) and `emsc` the degree of EMSC's polynomial. `group`
    names the column whose groups cross-validation keeps whole, or is "none". The further options
    are records, reference, on, transmittance, axis, missing, decimal and dates.
    """
    if method != "pls":
        raise InputError(f"Unknown method {method!r}. The one method is pls.")
    settings, recipe = SpectraOptions(**options), Recipe(factors, max_factors, factor_rule, scale)
    Calibration.check_destination(out)
    reader = settings.reader()
    source = settings.open_spectra(reader, spectra)
    region = region or (WITHOUT_WATER if source.axis.is_full_foss else "all")
    steps = _preprocessing(source, region, savgol, emsc)

    samples = settings.join(reader, source.samples())
    trait, values = samples.table[trait].name, settings.trait_values(samples.table, trait)
    used = ~np.isnan(values)
    absorbance = _training_spectra(source, steps, settings.transmittance, samples.table, used)
    reasons = np.where(used, "no spectrum", f"no {trait}")
    used[used] = ~np.isnan(absorbance[:, 0])
    table, y = samples.table.take(np.flatnonzero(used)), values[used]
    if len(np.unique(y)) < 2:
        raise InputError(
            f"{trait} does not vary in the {len(y)} samples that have it and a spectrum."
        )

    fold, split = _split(table, group, folds, seed)
    log.info(
        "PLS of %s on %s samples and %s points.", trait, f"{len(y):,}", f"{len(steps.points):,}"
    )
    trained = train(absorbance[~np.isnan(absorbance[:, 0])], y, trait, steps, recipe, fold)
    document = trained.document | {
        "region": region,
        "transmittance": bool(settings.transmittance),
        "split": split,
    }
    validation, notes = trained.validation, []
    predictions = [
        _listing(
            table, set="cross-validation", fold=fold + 1, observed=y, predicted=trained.held_out
        )
    ]
    if factors is None and document["factors"] == len(trained.factor_errors) > 1:
        notes.append("The error still falls at the largest factor count tried.")

    if test is not None:
        draft = Calibration(document, {}, trained.arrays)
        predicted = settings.predict(reader, test, draft, "test set")
        tested = settings.join(reader, predicted.samples, [trait]).table
        observed, estimated = (
            settings.held_out_values(draft, predicted, tested),
            predicted.values.iloc[:, 0].to_numpy(),
        )
        known = ~np.isnan(observed + estimated)
        validation.append(
            {"set": "test", "factors": draft.factors} | agreement(observed[known], estimated[known])
        )
        predictions.append(
            _listing(tested, set="test", fold=0, observed=observed, predicted=estimated)[known]
        )
        if (
            group
            and group in tested
            and (shared := (index_of(keys(tested[group]), keys(table[group])) >= 0).sum())
        ):
            notes.append(
                f"{shared:,} test samples share a {group} with the training set, which flatters "
                "the test."
            )

    tables = {
        "validation.csv": pd.DataFrame(validation),
        "factor_errors.csv": trained.factor_errors,
        "coefficients.csv": trained.coefficients,
        "predictions.csv": pd.concat(predictions, ignore_index=True),
        "left_out.csv": _listing(samples.table, reason=reasons)[~used].reset_index(drop=True),
        "unmatched.csv": samples.unmatched,
    }
    document |= {"notes": notes} | provenance(reader, seed)
    return saved(Calibration(document, tables, trained.arrays, {}, reader.paths()), out)


def _preprocessing(
    source: SpectraSource, region: str, savgol: str | Sequence[int] | None, emsc: int | None
) -> Preprocessing:
    numbers = listed(savgol, split=True)
    if numbers and (len(numbers) != 3 or not all(map(str.isdecimal, numbers))):
        raise InputError(
            "--savgol takes three whole numbers, WINDOW,DEGREE,DERIVATIVE, as in 9,2,1."
        )
    points = source.axis.points
    kept = region_mask(region, points)
    if emsc is not None and not 0 <= emsc <= min(_HIGHEST_EMSC_DEGREE, kept.sum() - 3):
        raise InputError(
            f"--emsc takes a degree of 0 to {_HIGHEST_EMSC_DEGREE}, and needs 3 more points than "
            "that."
        )
    filter_ = SavitzkyGolay(*map(int, numbers)) if numbers else None
    return Preprocessing(points[kept], stretches(points, kept), filter_, emsc)


def _training_spectra(
    source: SpectraSource,
    steps: Preprocessing,
    transmittance: bool | None,
    table: Table,
    used: np.ndarray,
) -> np.ndarray:
    if not used.any():
        raise InputError(f"No sample of {source.name} has a value of the trait.")
    batches = source.batches(
        steps.points, bool(transmittance), table.positions.take(np.flatnonzero(used))
    )
    absorbance = np.concatenate([batch.spectra for batch in batches])
    # Beside water, milk absorbs little at most points: its median is near 0, or 1 as transmittance.
    known = absorbance[~np.isnan(absorbance[:, 0])]
    if (
        source.axis.is_full_foss
        and transmittance is None
        and len(known)
        and known.min() >= 0
        and np.median(known) > 0.4
    ):
        raise InputError(
            f"{source.name} is a Foss export that looks like transmittance (its median is "
            f"{np.median(known):.2f}). Convert it with --transmittance, or declare it --absorbance."
        )
    return absorbance


def _split(table: Table, group: str | None, count: int, seed: int) -> tuple[np.ndarray, str]:
    """Each sample's fold, and how the folds were made."""
    if count < 2:
        raise InputError("--folds must be at least 2.")
    if group is None:
        require_grouping_choice(table)
    if group is None or group.lower() == "none":
        folds = assign_folds(np.arange(len(table)), count, seed)
        return folds, f"{folds.max() + 1} random folds"
    columns = [table[name] for name in ([group] if group in table else group.split(":"))]
    parts = [classes(column) for column in columns]
    for column, labels in zip(columns, parts, strict=True):
        if (labels.codes < 0).any():
            raise column.error(
                int(labels.codes.argmin()), "leaves a sample without a group. Fill it in."
            )
    groups = cross(parts)
    folds = assign_folds(groups.codes, count, seed)
    return (
        folds,
        f"{folds.max() + 1} folds that keep each of {len(groups.levels):,} groups of {group} whole",
    )


def _listing(table: Table, **columns: Any) -> pd.DataFrame:
    return pd.DataFrame(table.positions.columns() | columns)
