"""The samples that `calibrate` and `compare` learn from, read once for all recipes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mixspec.calibration.covariates import covariate_matrix, parse_covariate
from mixspec.calibration.pipeline import TrainingSet, learn_features
from mixspec.calibration.recipe import Recipe
from mixspec.calibration.response import Response
from mixspec.calibration.samples import SpectraOptions
from mixspec.calibration.screening import EXTREME, RUINED, Screening
from mixspec.calibration.training import Task
from mixspec.calibration.validation.grouping import describe_leaks
from mixspec.calibration.validation.splits import Scheme, Splits
from mixspec.errors import InputError, examples
from mixspec.io.cells.labels import classes
from mixspec.io.reading.reader import Reader, Source
from mixspec.io.table import Column, Table
from mixspec.spectra.axis import Axis
from mixspec.vocabulary import CLASSIFIERS, listed

_MOST_CLASSES = 50


@dataclass(frozen=True, eq=False)
class Prepared:
    tasks: list[Task]
    splits: Splits
    axis: Axis
    table: Table  # of the samples used
    left_out: pd.DataFrame
    unmatched: pd.DataFrame

    @property
    def notes(self) -> list[str]:
        """On gross errors that were left out, and on groups that the splits do not keep whole."""
        reasons = self.left_out["reason"]
        gross = reasons[[reason.startswith((RUINED, EXTREME)) for reason in reasons]]
        notes = [
            f"Left out of training and validation, and listed in left_out.csv: {reason}, "
            f"{count:,} sample(s)."
            for reason, count in gross.value_counts().items()
        ]
        trait = self.tasks[0].values[:, 0]
        return notes + describe_leaks(self.table, trait, self.splits.training, self.splits.test)


def prepare(
    settings: SpectraOptions,
    reader: Reader,
    spectra: Source,
    trait: str | Sequence[str],
    recipes: Sequence[Recipe],
    scheme: Scheme,
    screening: Screening,
) -> Prepared:
    """A sample is used only if it has all that any recipe needs."""
    source, missing = settings.open_spectra(reader, spectra), settings.missing_codes()
    axis = settings.axis_of(source)
    chains = [recipe.preprocessing(axis) for recipe in recipes]
    samples = settings.join(reader, source.samples())
    everyone = samples.table
    names = [
        n
        for text in listed(trait)
        for n in ([text] if text in everyone else listed(text, split=True))
    ]
    traits = tuple(everyone[name].name for name in names)
    _check_traits(traits, recipes)
    values = _response(recipes[0], traits, everyone, settings).values(everyone, missing)

    reasons = np.full(len(everyone), "", object)
    for name, column in zip(traits[::-1], values.T[::-1], strict=True):
        reasons[np.isnan(column)] = f"no {name}"
    rows = np.flatnonzero(reasons == "")
    for text in _covariate_texts(recipes):
        covariate = parse_covariate(text, table := everyone.take(rows), missing)
        if covariate.column in traits:
            raise InputError(f"{covariate.column} is the trait, and so cannot be a covariate.")
        lacking = np.isnan(covariate.values(table, missing)).any(axis=1) | (not covariate.names)
        reasons[rows[lacking]], rows = f"no {covariate.column}", rows[~lacking]
    if not len(rows):
        raise InputError(
            f"No sample of {source.name} has a value of the trait, and of any covariates."
        )
    points = np.unique(np.concatenate([steps.points for steps in chains]))
    absorbance = settings.absorbance(source, everyone, points, rows)
    reasons[rows[np.isnan(absorbance[:, 0])]] = "no spectrum"
    rows, absorbance = _remaining(reasons, rows, absorbance)
    reasons[rows[screening.ruined(absorbance, everyone.positions.take(rows))]] = RUINED
    rows, absorbance = _remaining(reasons, rows, absorbance)
    edits_trait = all(recipe.trait_sd or recipe.residual_sd for recipe in recipes)
    for column, numbers in _measurements(recipes, traits, everyone.take(rows), settings):
        is_extreme = screening.extreme(column, numbers, None if edits_trait else absorbance)
        reasons[rows[is_extreme]] = f"{EXTREME} of {column.name}"
    rows, absorbance = _remaining(reasons, rows, absorbance)
    table = everyone.take(rows)
    for name, column in zip(traits, values[rows].T, strict=True):
        if len(np.unique(column)) < 2:
            raise InputError(
                f"{name} does not vary in the {len(rows)} samples that have it and a spectrum."
            )

    if not np.ptp(absorbance, axis=0).any():
        raise InputError(f"All spectra of {table.positions.name} are the same.")

    twins = screening.twins(absorbance, values[rows], table.positions)
    splits = scheme.split(table, values[rows, 0], settings.date, recipes[0].seed, twins)
    tasks = []
    for recipe, steps in zip(recipes, chains, strict=True):
        response = _response(recipe, traits, table, settings)
        measured = (
            response.values(table, missing) if response.classes or recipe.log else values[rows]
        )
        covariates = tuple(
            parse_covariate(t, table, missing) for t in listed(recipe.covariates, split=True)
        )
        own = (
            absorbance
            if len(steps.points) == len(points)
            else absorbance[:, np.isin(points, steps.points)]
        )
        arrays = covariate_matrix(covariates, table, missing), response.targets(measured)
        filtered = np.ascontiguousarray(steps.filtered(own))
        data = TrainingSet(steps, own, filtered, *arrays, splits.groups, _apart(recipe, response))
        _check_spectra(data, table)
        tasks.append(Task(recipe, response, covariates, measured, data))
    left_out = pd.DataFrame(everyone.positions.columns() | {"reason": reasons})[reasons != ""]
    return Prepared(tasks, splits, axis, table, left_out.reset_index(drop=True), samples.unmatched)


def _remaining(
    reasons: np.ndarray, rows: np.ndarray, absorbance: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The rows that have no reason to be left out, and their spectra."""
    stays = reasons[rows] == ""
    return (rows, absorbance) if stays.all() else (rows[stays], absorbance[stays])


def _measurements(
    recipes: Sequence[Recipe], traits: tuple[str, ...], table: Table, settings: SpectraOptions
) -> Iterator[tuple[Column, np.ndarray]]:
    """The measured traits, on the scale that is fitted, and the covariates that are no classes."""
    missing = settings.missing_codes()
    if recipes[0].method not in CLASSIFIERS:
        response = Response(traits, all(recipe.log for recipe in recipes))
        fitted = response.targets(response.values(table, missing))
        for name, values in zip(traits, fitted.T, strict=True):
            yield table[name], values
    for text in _covariate_texts(recipes):
        covariate = parse_covariate(text, table, missing)
        if covariate.levels is None:
            yield table[covariate.column], covariate.values(table, missing)[:, 0]


def _covariate_texts(recipes: Sequence[Recipe]) -> list[str]:
    texts = (text for recipe in recipes for text in listed(recipe.covariates, split=True))
    return list(dict.fromkeys(texts))


def _check_traits(traits: tuple[str, ...], recipes: Sequence[Recipe]) -> None:
    if not traits or len(set(traits)) < len(traits):
        raise InputError("Name each trait once with --trait.")
    for recipe in recipes:
        if len(traits) > 1 and recipe.method not in ("pls", "pcr"):
            raise InputError(
                f"Only pls and pcr take several traits. Give {recipe.method} one at a time."
            )


def _response(
    recipe: Recipe, traits: tuple[str, ...], table: Table, settings: SpectraOptions
) -> Response:
    if recipe.method not in CLASSIFIERS:
        return Response(traits, bool(recipe.log))
    column = table[traits[0]]
    levels = classes(column, settings.missing_codes().codes(column, True)).levels
    if not 2 <= len(levels) <= _MOST_CLASSES:
        raise InputError(
            f"{recipe.method} needs 2 to {_MOST_CLASSES} classes, and {column.name} has "
            f"{len(levels):,}. "
            "For a measured trait, use a regression method such as pls."
        )
    return Response(traits, classes=tuple(levels.to_pylist()))


def _apart(recipe: Recipe, response: Response) -> int | None:
    if recipe.two_step is None:
        return None
    names = [name.casefold() for name in response.classes]
    if str(recipe.two_step).casefold() not in names or len(names) < 3:
        raise InputError(
            f"--two-step takes one of three or more classes; they are {examples(response.classes)}."
        )
    return names.index(str(recipe.two_step).casefold())


def _check_spectra(data: TrainingSet, table: Table) -> None:
    if data.steps.snv or data.steps.emsc_degree is not None:
        flat = np.isnan(learn_features(data, False)[1][:, 0]) | (
            np.ptp(data.absorbance, axis=1) == 0
        )
        if flat.any():
            where = table.positions.describe(int(flat.argmax()))
            raise InputError(
                f"{where}: the spectrum is flat, so scatter cannot be corrected. Remove it."
            )
