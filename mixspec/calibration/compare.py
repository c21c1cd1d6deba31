"""The job `compare`: several recipes, validated on the same samples and splits."""

import contextlib
import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from mixspec.calibration.recipe import Recipe
from mixspec.calibration.samples import SpectraOptions
from mixspec.calibration.screening import Screening
from mixspec.calibration.training_set import prepare
from mixspec.calibration.validation.comparison import Comparison, compare_methods
from mixspec.calibration.validation.splits import Scheme
from mixspec.errors import InputError
from mixspec.io.options import provenance, saved
from mixspec.io.reading.reader import PathLike, Source
from mixspec.naming import option
from mixspec.options.wording import suggestion
from mixspec.runtime.cluster import cluster
from mixspec.vocabulary import CLASSIFIERS, listed

log = logging.getLogger(__name__)

_USUAL = ("pls", "mpls", "pcr", "bayes-rr")
_RECIPE_OPTIONS = Recipe.__dataclass_fields__.keys() - {"method", "seed"}
_TEXT_OPTIONS = {"region", "covariates", "two_step"}


def compare(
    spectra: Source,
    *,
    trait: str,
    method: str | Sequence[str] | Mapping[str, Mapping[str, Any]] = _USUAL,
    scheduler: str | None = None,
    out: PathLike | None = None,
    common: Mapping[str, Any],
    scheme: Scheme,
    screening: Screening,
    settings: SpectraOptions,
) -> Comparison:
    """`common` holds the fields of a recipe that were given for all methods."""
    recipes_by_label = _recipes(_variants(method), common)
    recipes = list(recipes_by_label.values())
    if any(recipe.grid for recipe in recipes):
        settings = replace(settings, interpolate=True)
    Comparison.check_destination(out)
    reader = settings.reader()
    prepared = prepare(
        settings, reader, spectra, trait, recipes=recipes, scheme=scheme, screening=screening
    )
    for note in prepared.notes:
        log.warning("%s", note)
    traits = prepared.tasks[0].response.traits
    if len(traits) > 1:
        raise InputError("Compare methods on one trait at a time.")

    tasks = dict(zip(recipes_by_label, prepared.tasks, strict=True))
    with cluster(scheduler):
        tables, loss = compare_methods(tasks, prepared.splits)
    tables |= {"left_out.csv": prepared.left_out, "unmatched.csv": prepared.unmatched}
    document = {
        "trait": traits[0],
        "split": prepared.splits.description,
        "loss": loss,
        "methods": {label: recipe.given() for label, recipe in recipes_by_label.items()},
    }
    document |= provenance(reader, int(recipes[0].seed))
    return saved(Comparison(document, tables, _inputs=reader.paths()), out)


def _variants(
    method: str | Sequence[str] | Mapping[str, Mapping[str, Any]],
) -> dict[str, dict[str, Any]]:
    """Each method's options, by label. A text such as "pls savgol=9,2,1 scale" labels itself."""
    if isinstance(method, Mapping):
        return {label: dict(options) for label, options in method.items()}
    variants = {}
    for item in listed(method):
        has_values = "=" in item  # Then its commas belong to those values.
        for text in listed(item, split=not has_values):
            variants[text] = _parse_variant(text)
    return variants


def _parse_variant(text: str) -> dict[str, Any]:
    words = text.split()
    options: dict[str, Any] = {"method": words[0].lower() if words else ""}
    for word in words[1:]:
        name, equals, value = word.lstrip("-").partition("=")
        name = name.replace("-", "_").lower()
        options[name] = _parse_value(name, value) if equals else True
    return options


def _parse_value(name: str, text: str) -> Any:
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    if name not in _TEXT_OPTIONS:
        for number_type in int, float:
            with contextlib.suppress(ValueError):
                return number_type(text)
    return text


def _recipes(variants: dict[str, dict[str, Any]], common: Mapping[str, Any]) -> dict[str, Recipe]:
    """A common option goes to each method that takes it, unless that has its own value."""
    recipes = {}
    for label, options in variants.items():
        for name in options:
            if name != "method" and name not in _RECIPE_OPTIONS:
                hint = suggestion(name, _RECIPE_OPTIONS, repr)
                raise InputError(f"{name!r} is not an option of a method.{hint}")
        method = Recipe(method=options.get("method", "pls")).method
        inherited = {name: value for name, value in common.items() if Recipe.takes(method, name)}
        recipes[label] = Recipe(**inherited | options)

    methods = [recipe.method for recipe in recipes.values()]
    classifier_count = sum(method in CLASSIFIERS for method in methods)
    if len(methods) < 2 or 0 < classifier_count < len(methods):
        raise InputError(
            f"Name two or more methods with {option('method')}: all regressions, or all "
            "classifiers."
        )
    for name in common:
        if not any(Recipe.takes(method, name) for method in methods):
            raise InputError(f"None of these methods takes {option(name)}. Leave it out.")
    return recipes
