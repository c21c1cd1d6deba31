"""Components in another run: what they bring to its model, and where they do not fit it."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mixspec.errors import InputError
from mixspec.inference.components.meaning import (
    DEFINITION,
    Described,
    Meaning,
    meanings_in_model,
    meanings_in_table,
    random_meaning,
    residual_meaning,
    typed,
)
from mixspec.inference.components.table import given_matrices, loose_name, trait_among
from mixspec.io.table import Table
from mixspec.model.build import Frame, Model
from mixspec.model.formula import Formula, Interaction, RandomTerm, Variable
from mixspec.model.specification import Specification
from mixspec.naming import option
from mixspec.vocabulary import FINGERPRINT_COLUMN

log = logging.getLogger(__name__)

_SCALE_FACTOR = 1.5  # by which the weights, or a given matrix's diagonal, may move between runs
_SD_FACTOR = 5.0  # likewise for a trait's standard deviation
_UNIT_FACTOR = 1.7  # for its standard deviation and mean together; pounds give 2.2
_IN_STEP = 1.4  # the most that the factors of those two then differ by
_UNIT_FACTOR_WITHOUT_MEAN = 2.0
_CENTRED = 0.25  # a mean within so many standard deviations of 0 tells nothing of the units
_LIMITS_ROUNDING = 1e-5  # summaries print six digits
_RELATIONSHIPS = {
    "pedigree": "the pedigree",
    "matrix": "a given matrix",
    "independent": "independent levels",
}


def completed(spec: Specification, components: Table) -> Specification:
    """With the curve limits, weights and residual classes of the components, where it has none."""
    described = meanings_in_table(components)
    source = components.positions.name
    formulas = []
    for formula in spec.formulas:
        meanings = _of_formula(described, formula)
        if "parts" in components and DEFINITION not in components:  # pooled by release 0.2
            meanings = [Meaning(term) for term in formula.random]
        formulas.append(_with_limits(formula, meanings, source))
        for residual in (meaning for meaning in meanings if meaning.term is None):
            if residual.weights and spec.weight is None:
                log.warning("Using %s, as %s did.", option("weights", residual.weights), source)
                spec = replace(spec, weight=Variable(residual.weights))
            if residual.residual_classes and not spec.residual_classes:
                classes = _setting("residual_classes", typed(residual.residual_classes))
                log.warning("Using %s, as %s did.", classes, source)
                spec = replace(spec, residual_classes=residual.residual_classes)
    return replace(spec, formulas=tuple(formulas))


def with_limits_of(spec: Specification, frame: Frame) -> Specification:
    """With the curve limits of a model on other records, whose components it will use."""
    meanings = [
        random_meaning(frame, name, path)
        for name, effects in frame.random.items()
        for path in effects.paths
    ]
    formulas = (_with_limits(formula, meanings, "the main model") for formula in spec.formulas)
    return replace(spec, formulas=tuple(formulas))


def _of_formula(described: list[Described], formula: Formula) -> list[Meaning]:
    """Those of its traits. The components of factor scores name none of them, and all count."""
    traits = [str(trait) for trait in formula.traits]
    matching = [item for item in described if trait_among(item.effect.trait, traits)]
    return [item.meaning for item in matching or described]


def _with_limits(formula: Formula, meanings: list[Meaning], source: str) -> Formula:
    saved_terms = [meaning.term for meaning in meanings if meaning.term]
    terms = []
    for term in formula.random:
        saved = next((earlier for earlier in saved_terms if _same_columns(earlier, term)), None)
        if term.curve and saved and saved.curve:
            term = replace(term, curve=_limited(term.curve, saved.curve, source))
        terms.append(term)
    return replace(formula, random=tuple(terms))


def _limited(curve: Variable, saved: Variable, source: str) -> Variable:
    degree, *limits = curve.numbers
    covariate = typed(curve.arguments)
    if not (limits or saved.numbers[1:]):
        raise InputError(
            f"{source} is from an earlier release, and does not hold the limits of {curve}. Write "
            f"legendre({covariate}, {degree:g}, LOW, HIGH) in the model, with the least and "
            f"greatest {covariate} of the records that the components were estimated on."
        )
    if not saved.numbers[1:] or not _same_limits(curve, saved):
        return curve
    if not limits:
        log.info("The limits of %s are those of %s: %g to %g.", curve, source, *saved.numbers[1:])
    return replace(curve, numbers=(degree, *saved.numbers[1:]))


def _names(variables: Interaction) -> list[str]:
    """As a grouping, C(herd) is herd."""
    names = []
    for variable in variables:
        if variable.name == "C" and variable.arguments:
            names += _names(variable.arguments)
        else:
            names.append(loose_name(str(variable)))
    return names


def _same_columns(first: RandomTerm, second: RandomTerm) -> bool:
    if first.kind != second.kind or set(_names(first.variables)) != set(_names(second.variables)):
        return False
    if first.curve and second.curve:
        return _names(first.curve.arguments) == _names(second.curve.arguments)
    return first.curve is second.curve


def _same_limits(first: Variable, second: Variable) -> bool:
    """Limits that are not stated contradict none."""
    if not (first.numbers[1:] and second.numbers[1:]):
        return True
    return bool(np.allclose(first.numbers[1:], second.numbers[1:], rtol=_LIMITS_ROUNDING, atol=0))


def _same_term(first: RandomTerm | None, second: RandomTerm | None) -> bool:
    """None stands for the residual."""
    if first is None or second is None:
        return first is second
    if not _same_columns(first, second):
        return False
    if first.curve and second.curve:
        return _same_limits(first.curve, second.curve)
    return True


def _differ_by(factor: float, first: float, second: float) -> bool:
    """False if either is not known."""
    return first > factor * second or second > factor * first


def _is_off_centre(meaning: Meaning) -> bool:
    return abs(meaning.trait_mean) > _CENTRED * meaning.trait_sd


def _in_other_units(saved: Meaning, now: Meaning) -> bool:
    """Other units multiply the mean and the standard deviation alike. Other herds seldom do."""
    both_vary = saved.trait_sd > 0 and now.trait_sd > 0
    if both_vary and _is_off_centre(saved) and _is_off_centre(now):
        of_means = abs(now.trait_mean / saved.trait_mean)
        of_spreads = now.trait_sd / saved.trait_sd
        both_moved = all(_differ_by(_UNIT_FACTOR, factor, 1) for factor in (of_means, of_spreads))
        return both_moved and not _differ_by(_IN_STEP, of_means, of_spreads)
    both_centred = not _is_off_centre(saved) and not _is_off_centre(now)
    lacks_mean = np.isnan(saved.trait_mean + now.trait_mean)
    is_wider = _differ_by(_UNIT_FACTOR_WITHOUT_MEAN, saved.trait_sd, now.trait_sd)
    return bool((both_centred or lacks_mean) and is_wider)


class Difference(NamedTuple):
    """The column of components.csv in which two meanings differ, and each of them in words."""

    column: str
    saved: str
    now: str


def difference(saved: Meaning, now: Meaning, is_predicted: bool = False) -> Difference | None:
    """A trait that `is_predicted` has the units of its calibration, which is checked by itself."""
    if not _same_term(saved.term, now.term):
        return Difference(DEFINITION, saved.definition, now.definition)
    if saved.relationship and now.relationship and saved.relationship != now.relationship:
        before = _RELATIONSHIPS.get(saved.relationship, saved.relationship)
        after = _RELATIONSHIPS.get(now.relationship, now.relationship)
        return Difference("relationship", before, after)
    if saved.weights.casefold() != now.weights.casefold():
        before = _setting("weights", saved.weights)
        after = _setting("weights", now.weights)
        return Difference("weights", before, after)
    if _names(saved.residual_classes) != _names(now.residual_classes):
        before = _setting("residual_classes", typed(saved.residual_classes))
        after = _setting("residual_classes", typed(now.residual_classes))
        return Difference("residual_classes", before, after)
    if _differ_by(_SCALE_FACTOR, saved.scale, now.scale):
        what = "weights of typically" if now.weights else "a matrix with a mean diagonal of"
        return Difference("scale", f"{what} {saved.scale:.4g}", f"{what} {now.scale:.4g}")
    has_other_units = not is_predicted and _in_other_units(saved, now)
    if has_other_units or _differ_by(_SD_FACTOR, saved.trait_sd, now.trait_sd):
        after = f"{_trait_values(now)}, as if in other units"
        return Difference("trait_sd", _trait_values(saved), after)
    return None


def _trait_values(meaning: Meaning) -> str:
    mean = "" if np.isnan(meaning.trait_mean) else f"a mean of {meaning.trait_mean:.4g} and "
    return f"trait values with {mean}a standard deviation of {meaning.trait_sd:.4g}"


def _setting(name: str, value: str) -> str:
    return f"{option(name)} {value!r}" if value else f"no {option(name)}"


def _beside_model(components: Table, model: Model) -> Iterator[tuple[Described, Meaning]]:
    """Each described effect that the model has, with its meaning there."""
    meanings = meanings_in_model(model.frame, model.blocks, model.traits, model.y)
    by_name = {
        (loose_name(effect.term), effect.trait, loose_name(effect.effect)): meaning
        for effect, meaning in meanings.items()
    }
    for item in meanings_in_table(components):
        term, trait, effect = item.effect
        key = loose_name(term), trait_among(trait, model.traits), loose_name(effect)
        if key in by_name:
            yield item, by_name[key]


def require_converged(components: Table) -> None:
    if "status" in components and "not_converged" in components["status"].text().to_pylist():
        raise InputError(
            f"{components.positions.name} is from a run that did not converge. Estimate the "
            f"components again; these can serve as its {option('start')}."
        )


def require_same_meaning(components: Table, model: Model) -> None:
    for item, now in _beside_model(components, model):
        if differing := difference(item.meaning, now, FINGERPRINT_COLUMN in components):
            column, before, after = differing
            raise InputError(
                f"{components.positions.describe(item.row)}: the {item.effect.term} component of "
                f"{item.effect.trait} belongs to {before}, but this run has {after}. Make them "
                "agree, or estimate the components again. If they are known to hold here too, "
                f"change the column {column!r} in a copy of components.csv."
            )


def require_same_terms(main: Frame, held_out: Frame) -> None:
    """For a validation set, whose model takes the main one's components."""
    pairs = [(residual_meaning(main), residual_meaning(held_out))]
    for name in main.random.keys() & held_out.random.keys():
        paths = zip(main.random[name].paths, held_out.random[name].paths, strict=False)
        for main_path, held_out_path in paths:
            main_meaning = random_meaning(main, name, main_path)
            held_out_meaning = random_meaning(held_out, name, held_out_path)
            pairs.append((main_meaning, held_out_meaning))
    for main_meaning, held_out_meaning in pairs:
        if differing := difference(main_meaning, held_out_meaning):
            raise InputError(
                f"The validation set has {differing.now}, but its components come from the main "
                f"set, which has {differing.saved}. Make them agree."
            )


def matrices_for(components: Table, model: Model) -> list[np.ndarray]:
    """A whole matrix for each of the model's blocks, if the components mean the same there."""
    require_converged(components)
    require_same_meaning(components, model)
    return given_matrices(components, list(model.blocks.values()), model.traits)


def usable_as_start(components: Table, model: Model) -> Table | None:
    """Without the rows that mean something else in this model, where they would start it astray."""
    unfit = set()
    for item, now in _beside_model(components, model):
        if not item.meaning.residual_classes:  # one residual matrix can start every class
            now = replace(now, residual_classes=())
        if difference(item.meaning, now):
            unfit.add(item.row)
    if not unfit:
        return components
    log.warning("%d starting value(s) belong to another model, and are not used.", len(unfit))
    rows = np.setdiff1d(np.arange(len(components)), list(unfit))
    in_model = {item.row for item, _ in _beside_model(components, model)}
    return components.take(rows) if in_model - unfit else None
