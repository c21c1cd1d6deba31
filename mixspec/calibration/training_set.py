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
from mixspec.calibration.task import Task
from mixspec.calibration.validation.grouping import describe_leaks
from mixspec.calibration.validation.splits import Scheme, Splits
from mixspec.errors import InputError, examples
from mixspec.io.cells.labels import classes
from mixspec.io.cells.missing import MissingCodes
from mixspec.io.reading.reader import Reader, Source
from mixspec.io.table import Column, Table
from mixspec.naming import option
from mixspec.spectra.axis import Axis
from mixspec.spectra.preprocessing import Preprocessing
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
        is_gross = [reason.startswith((RUINED, EXTREME)) for reason in reasons]
        gross = reasons[is_gross]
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
    source = settings.open_spectra(reader, spectra)
    missing = settings.missing_codes()
    axis = settings.axis_of(source)
    preprocessings = [recipe.preprocessing(axis) for recipe in recipes]
    samples = settings.join(reader, source.samples())
    everyone = samples.table
    traits = _trait_names(trait, everyone)
    _check_traits(traits, recipes)
    values = _response(recipes[0], traits, everyone, missing).values(everyone, missing)

    # A sample's reason for being left out stays empty while it is in use.
    reasons = _lacking_traits(traits, values)
    _mark_lacking_covariates(reasons, everyone, recipes, traits, missing)
    rows = np.flatnonzero(reasons == "")
    if not len(rows):
        raise InputError(
            f"No sample of {source.name} has a value of the trait, and of any covariates."
        )
    points = np.unique(np.concatenate([steps.points for steps in preprocessings]))
    absorbance = settings.absorbance(source, everyone, points, rows)
    rows, absorbance = _remove_bad_spectra(reasons, rows, absorbance, everyone, screening)

    # Where every recipe edits the trait's outliers itself, the spectra need not vouch for values.
    edits_trait = all(recipe.trait_sd or recipe.residual_sd for recipe in recipes)
    witness = None if edits_trait else absorbance
    for column, numbers in _measurements(recipes, traits, everyone.take(rows), missing):
        is_extreme = screening.extreme(column, numbers, witness)
        reasons[rows[is_extreme]] = f"{EXTREME} of {column.name}"
    rows, absorbance = _remaining(reasons, rows, absorbance)

    usable = _UsableSamples(everyone.take(rows), traits, values[rows], points, absorbance, missing)
    usable.require_variation()
    twins = screening.twins(absorbance, usable.values, usable.table.positions)
    splits = scheme.split(usable.table, usable.values[:, 0], settings.date, recipes[0].seed, twins)
    tasks = [
        usable.task(recipe, steps, splits.groups)
        for recipe, steps in zip(recipes, preprocessings, strict=True)
    ]
    listing = pd.DataFrame(everyone.positions.columns() | {"reason": reasons})
    return Prepared(
        tasks=tasks,
        splits=splits,
        axis=axis,
        table=usable.table,
        left_out=listing[reasons != ""].reset_index(drop=True),
        unmatched=samples.unmatched,
    )


@dataclass(frozen=True, eq=False)
class _UsableSamples:
    table: Table
    traits: tuple[str, ...]
    values: np.ndarray  # samples × traits
    points: np.ndarray  # those that any recipe needs
    absorbance: np.ndarray
    missing: MissingCodes

    def require_variation(self) -> None:
        for name, column in zip(self.traits, self.values.T, strict=True):
            if len(np.unique(column)) < 2:
                raise InputError(
                    f"{name} does not vary in the {len(column)} samples that have it and a "
                    "spectrum."
                )
        if not np.ptp(self.absorbance, axis=0).any():
            raise InputError(f"All spectra of {self.table.positions.name} are the same.")

    def task(self, recipe: Recipe, steps: Preprocessing, groups: np.ndarray) -> Task:
        table = self.table
        response = _response(recipe, self.traits, table, self.missing)
        values = self.values
        if response.classes or recipe.log:  # Classes are numbered anew, and logarithms checked.
            values = response.values(table, self.missing)
        texts = listed(recipe.covariates, split=True)
        covariates = tuple(parse_covariate(text, table, self.missing) for text in texts)
        absorbance = self.absorbance
        if len(steps.points) != len(self.points):
            absorbance = absorbance[:, np.isin(self.points, steps.points)]
        data = TrainingSet(
            steps=steps,
            absorbance=absorbance,
            filtered=np.ascontiguousarray(steps.filtered(absorbance)),
            covariates=covariate_matrix(covariates, table, self.missing),
            y=response.targets(values),
            groups=groups,
            apart=_class_apart(recipe, response),
        )
        _check_spectra(data, table)
        return Task(recipe, response, covariates, values, data)


def _trait_names(trait: str | Sequence[str], table: Table) -> tuple[str, ...]:
    """As the table spells them. Commas separate names, unless a column's name holds them."""
    names = []
    for text in listed(trait):
        if text in table:
            names.append(text)
        else:
            names += listed(text, split=True)
    return tuple(table[name].name for name in names)


def _lacking_traits(traits: tuple[str, ...], values: np.ndarray) -> np.ndarray:
    """A reason for each sample, which names the first trait that it lacks."""
    reasons = np.full(len(values), "", object)
    for name, column in zip(traits[::-1], values.T[::-1], strict=True):
        reasons[np.isnan(column)] = f"no {name}"
    return reasons


def _mark_lacking_covariates(
    reasons: np.ndarray,
    everyone: Table,
    recipes: Sequence[Recipe],
    traits: tuple[str, ...],
    missing: MissingCodes,
) -> None:
    for text in _covariate_texts(recipes):
        rows = np.flatnonzero(reasons == "")
        table = everyone.take(rows)
        covariate = parse_covariate(text, table, missing)
        if covariate.column in traits:
            raise InputError(f"{covariate.column} is the trait, and so cannot be a covariate.")
        is_lacking = np.isnan(covariate.values(table, missing)).any(axis=1)
        if not covariate.names:  # A class without levels is missing throughout.
            is_lacking[:] = True
        reasons[rows[is_lacking]] = f"no {covariate.column}"


def _remove_bad_spectra(
    reasons: np.ndarray,
    rows: np.ndarray,
    absorbance: np.ndarray,
    everyone: Table,
    screening: Screening,
) -> tuple[np.ndarray, np.ndarray]:
    reasons[rows[np.isnan(absorbance[:, 0])]] = "no spectrum"
    rows, absorbance = _remaining(reasons, rows, absorbance)
    is_ruined = screening.ruined(absorbance, everyone.positions.take(rows))
    reasons[rows[is_ruined]] = RUINED
    return _remaining(reasons, rows, absorbance)


def _remaining(
    reasons: np.ndarray, rows: np.ndarray, absorbance: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The rows that have no reason to be left out, and their spectra."""
    stays = reasons[rows] == ""
    if stays.all():
        return rows, absorbance
    return rows[stays], absorbance[stays]


def _measurements(
    recipes: Sequence[Recipe], traits: tuple[str, ...], table: Table, missing: MissingCodes
) -> Iterator[tuple[Column, np.ndarray]]:
    """The measured traits, on the scale that is fitted, and the covariates that are no classes."""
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
    texts = []
    for recipe in recipes:
        texts += listed(recipe.covariates, split=True)
    return list(dict.fromkeys(texts))


def _check_traits(traits: tuple[str, ...], recipes: Sequence[Recipe]) -> None:
    if not traits or len(set(traits)) < len(traits):
        raise InputError(f"Name each trait once with {option('trait')}.")
    for recipe in recipes:
        if len(traits) > 1 and recipe.method not in ("pls", "pcr"):
            raise InputError(
                f"Only pls and pcr take several traits. Give {recipe.method} one at a time."
            )


def _response(
    recipe: Recipe, traits: tuple[str, ...], table: Table, missing: MissingCodes
) -> Response:
    if recipe.method not in CLASSIFIERS:
        return Response(traits, bool(recipe.log))
    column = table[traits[0]]
    levels = classes(column, missing.codes(column, True)).levels
    if not 2 <= len(levels) <= _MOST_CLASSES:
        raise InputError(
            f"{recipe.method} needs 2 to {_MOST_CLASSES} classes, and {column.name} has "
            f"{len(levels):,}. For a measured trait, use a regression method such as pls."
        )
    return Response(traits, classes=tuple(levels.to_pylist()))


def _class_apart(recipe: Recipe, response: Response) -> int | None:
    """The number of the class that a two-step classifier takes first."""
    if recipe.two_step is None:
        return None
    wanted = str(recipe.two_step).casefold()
    names = [name.casefold() for name in response.classes]
    if wanted not in names or len(names) < 3:
        raise InputError(
            f"{option('two_step')} takes one of three or more classes; they are "
            f"{examples(response.classes)}."
        )
    return names.index(wanted)


def _check_spectra(data: TrainingSet, table: Table) -> None:
    corrects_scatter = data.steps.snv or data.steps.emsc_degree is not None
    if not corrects_scatter:
        return
    _, x = learn_features(data, scale=False)
    is_flat = np.isnan(x[:, 0]) | (np.ptp(data.absorbance, axis=1) == 0)
    if is_flat.any():
        where = table.positions.describe(int(is_flat.argmax()))
        raise InputError(
            f"{where}: the spectrum is flat, so scatter cannot be corrected. Remove it."
        )
