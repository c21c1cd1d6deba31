"""`compare`."""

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
from mixspec.errors import InputError, examples
from mixspec.io.options import provenance, saved
from mixspec.io.reading.reader import PathLike, Source
from mixspec.runtime.cluster import cluster
from mixspec.vocabulary import CLASSIFIERS, listed

log = logging.getLogger(__name__)

_USUAL = ("pls", "mpls", "pcr", "bayes-rr")
_OPTIONS = Recipe.__dataclass_fields__.keys() - {"method", "seed"}
_TEXT = {"region", "covariates", "two_step"}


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
    """Validate several methods on the same splits, and test their differences.

    Each method is a name with any options of its own, as in "pls savgol=9,2,1 scale"; or `method`
    maps labels to options. `common` holds the fields of a recipe that were given for all methods.
    """
    if isinstance(method, Mapping):
        variants = {label: dict(own) for label, own in method.items()}
    else:
        texts = [t for item in listed(method) for t in listed(item, split="=" not in item)]
        variants = {text: _parse(text) for text in texts}
    recipes = []
    for own in variants.values():
        if unknown := own.keys() - _OPTIONS - {"method"}:
            raise InputError(
                f"{examples(sorted(unknown))} is not an option of a method. See `mixspec calibrate "
                "--help`."
            )
        name = Recipe(method=own.get("method", "pls")).method
        recipes.append(Recipe(**{k: v for k, v in common.items() if Recipe.takes(name, k)} | own))
    if len(recipes) < 2 or len({recipe.method in CLASSIFIERS for recipe in recipes}) > 1:
        raise InputError("Give --method twice or more: all regressions, or all classifiers.")
    if unused := [k for k in common if not any(Recipe.takes(r.method, k) for r in recipes)]:
        raise InputError(
            f"None of these methods takes --{unused[0].replace('_', '-')}. Leave it out."
        )
    if any(recipe.grid for recipe in recipes):
        settings = replace(settings, interpolate=True)
    Comparison.check_destination(out)
    reader = settings.reader()
    prepared = prepare(settings, reader, spectra, trait, recipes, scheme, screening)
    for note in prepared.notes:
        log.warning("%s", note)
    traits = prepared.tasks[0].response.traits
    if len(traits) > 1:
        raise InputError("Compare methods on one trait at a time.")
    with cluster(scheduler):
        tables, loss = compare_methods(
            dict(zip(variants, prepared.tasks, strict=True)), prepared.splits
        )
    tables |= {"left_out.csv": prepared.left_out, "unmatched.csv": prepared.unmatched}
    document = {
        "trait": traits[0],
        "split": prepared.splits.description,
        "loss": loss,
        "methods": {label: r.given() for label, r in zip(variants, recipes, strict=True)},
    }
    document |= provenance(reader, int(recipes[0].seed))
    return saved(Comparison(document, tables, {}, {}, reader.paths()), out)


def _parse(text: str) -> dict[str, Any]:
    method, *words = text.split() or [""]
    options: dict[str, Any] = {"method": method.lower()}
    for word in words:
        name, equals, value = word.lstrip("-").partition("=")
        name = name.replace("-", "_").lower()
        options[name] = {"true": True, "false": False}.get(value.lower(), value) if equals else True
        for kind in () if name in _TEXT else (float, int):
            with contextlib.suppress(ValueError):
                options[name] = kind(value)
    return options
