"""From samples to a calibration: validate the recipe, then learn from all of them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from mixspec.calibration import storage
from mixspec.calibration.calibration import sealed
from mixspec.calibration.edits import main_space
from mixspec.calibration.methods.bayes.posterior import Posterior, diagnose
from mixspec.calibration.methods.factor_count import WIDE_LIMIT
from mixspec.calibration.methods.pls import FactorMethod, Pls
from mixspec.calibration.pipeline import Learnt, TrainingSet, learn
from mixspec.calibration.predictor import Predictor, as_linear
from mixspec.calibration.task import Task, stacked, without_lone_trait
from mixspec.calibration.validation.held_out import HeldOut, validate
from mixspec.calibration.validation.recognition import signatures
from mixspec.calibration.validation.splits import Splits
from mixspec.errors import InputError
from mixspec.naming import option
from mixspec.vocabulary import LOCAL

_HIGHEST_R_HAT = 1.05
_FEWEST_EFFECTIVE = 100
_NOTABLE_GAIN = 0.1  # the share of the error that another factor count would save


@dataclass(frozen=True, eq=False)
class Trained:
    document: dict[str, Any]
    tables: dict[str, pd.DataFrame]
    arrays: dict[str, np.ndarray]
    held_out: HeldOut
    fitted: np.ndarray  # of every sample, edited out or not
    reasons: np.ndarray


def train(task: Task, splits: Splits, transmittance: bool) -> Trained:
    recipe = task.recipe
    data = task.data
    held = validate(recipe, data, splits)
    final_recipe = replace(recipe, factors=held.factors) if held.factors else recipe
    learnt = learn(final_recipe, data)
    fitted = learnt.model.predict(learnt.inputs(data))
    predictor = _predictor(task, learnt, held.factors)
    document, arrays = _saved_form(task, predictor, splits.description, transmittance)

    tables = {"spectra.csv": _spectra_table(data), "coefficients.csv": _coefficients(task, learnt)}
    linear = as_linear(learnt.model)
    if linear is not None:
        document["intercept"] = linear.intercept.squeeze().tolist()
    if isinstance(learnt.model, Pls):
        _describe_factors(task, learnt.model, held, document, tables)
    if learnt.posterior:
        _describe_chains(learnt.posterior, document, tables)
    if recipe.method in LOCAL:
        tables["edge_errors.csv"] = task.by_place(held, task.edge())
    if splits.folds is None:
        tables["splits.csv"] = task.by_split(held)
    if predictor.components:
        _describe_components(predictor.components, learnt.inputs(data), fitted, document)
    return Trained(
        document=sealed(document, arrays),
        tables=tables,
        arrays=arrays,
        held_out=held,
        fitted=fitted,
        reasons=learnt.reasons,
    )


def _predictor(task: Task, learnt: Learnt, factors: int | None) -> Predictor:
    recipe = task.recipe
    model = learnt.model
    if isinstance(model, Pls) and len(model.y_loadings) < (factors or 1):
        raise InputError(
            f"These spectra hold only {len(model.y_loadings)} factor(s) for "
            f"{', '.join(task.response.traits)}. Lower {option('factors')}."
        )
    predictor = Predictor(learnt.features, task.covariates, model)
    if recipe.pc_scores:
        components = FactorMethod("pcr", recipe.scale).fit(learnt.x, learnt.y, recipe.pc_scores)
        return replace(predictor, components=components)
    if predictor.basis is None:
        return replace(predictor, outlier_space=main_space(learnt.x))
    return predictor


def _saved_form(
    task: Task, predictor: Predictor, split: str, transmittance: bool
) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The document and the arrays that a calibration of any method has."""
    response = task.response
    absorbance = task.data.absorbance
    mean = absorbance.mean(axis=0)
    arrays = {
        "absorbance_mean": mean,
        "signatures": signatures(absorbance),
        "trait_values": task.values,
    }
    document = {
        "trait": response.traits[0],
        "traits": list(response.traits),
        "log": response.log,
        "classes": list(response.classes),
        "method": task.recipe.method,
        "options": task.recipe.given(),
        "scale": bool(task.recipe.scale),
        "transmittance": transmittance,
        "split": split,
        "absorbance_spread": float(np.sqrt(np.mean((absorbance - mean) ** 2))),
        "factors": None,
        "notes": [],
        "predictor": storage.encode(predictor, arrays, "predictor"),
    }
    return document, arrays


def _spectra_table(data: TrainingSet) -> pd.DataFrame:
    low, median, high = np.quantile(data.absorbance, [0.025, 0.5, 0.975], axis=0)
    return pd.DataFrame(
        {"wavenumber": data.steps.points, "median": median, "low": low, "high": high}
    )


def _coefficients(task: Task, learnt: Learnt) -> pd.DataFrame:
    """The model's columns, with what is known of each. Covariates are in their own units."""
    features = learnt.features
    names: list[str] = []
    for covariate in task.covariates:
        names += covariate.names
    wavenumbers = np.append(features.steps.places[features.columns], [np.nan] * len(names))
    table = pd.DataFrame({"wavenumber": wavenumbers})
    extra: dict[str, Any] = {}
    if names:
        extra["covariate"] = [None] * len(features.columns) + names
    if isinstance(learnt.model, Pls) and learnt.model.vip is not None:
        extra["vip"] = learnt.model.vip
    if learnt.posterior and task.recipe.method == "bayes-b":
        extra["inclusion"] = learnt.posterior.inclusion
    linear = as_linear(learnt.model)
    if linear is None or task.response.classes:
        return table.assign(**extra)

    units = np.append(np.ones(len(features.columns)), features.covariate_weights)
    by_trait = []
    for trait, weights in zip(task.response.traits, linear.weights.T, strict=True):
        name = task.response.fitted_name(trait)
        by_trait.append(table.assign(coefficient=weights * units, **extra, trait=name))
    return without_lone_trait(pd.concat(by_trait, ignore_index=True))


def _describe_factors(
    task: Task, pls: Pls, held: HeldOut, document: dict[str, Any], tables: dict[str, pd.DataFrame]
) -> None:
    recipe = task.recipe
    factors = len(pls.y_loadings)
    most = recipe.factor_limit or WIDE_LIMIT
    errors = {}
    if held.by_count is not None:
        most = held.by_count.shape[1]
        for count in range(1, most + 1):
            errors[count] = task.measures(replace(held, predicted=held.by_count[:, count - 1]))
        tables["factor_errors.csv"] = without_lone_trait(stacked(errors, "factors"))
    document["factors"] = factors
    if recipe.factors:
        document["factors_chosen_by"] = "given"
        return

    document["factors_chosen_by"] = f"{recipe.factor_rule} of 1 to {most}"
    if errors:
        rmse = np.array([table["rmse"].iloc[-1] for table in errors.values()])
        gain = 1 - rmse.min() / rmse[factors - 1]
        if gain > _NOTABLE_GAIN:
            document["notes"].append(
                f"The error is {gain:.0%} lower with {rmse.argmin() + 1} factors. Consider "
                f"{option('factor_rule', 'minimum')}."
            )
    if factors == most and most > 1:
        document["notes"].append(
            f"The error still falls at the largest count tried. Raise {option('max_factors')}."
        )


def _describe_chains(
    posterior: Posterior, document: dict[str, Any], tables: dict[str, pd.DataFrame]
) -> None:
    table = diagnose(posterior)
    tables["chains.csv"] = table
    r_hat = float(table["r_hat"].max())
    effective = float(table["ess"].min())
    is_prediction = table["quantity"].str.startswith("prediction")
    error = float(table.loc[is_prediction, "monte_carlo_error"].max())
    document |= {
        "dic": posterior.dic,
        "pd": posterior.pd,
        "r_hat": r_hat,
        "ess": effective,
        "monte_carlo_error": error,
    }
    chains, kept, _ = posterior.traces.shape
    document["notes"].append(
        f"{chains} chain(s) of {kept:,} kept draws: R-hat at most {r_hat:.3f}, effective size at "
        f"least {effective:,.0f}, DIC {posterior.dic:.1f}, pD {posterior.pd:.1f}. "
        f"Predictions have a Monte Carlo error of about {error:.2g}."
    )
    if r_hat > _HIGHEST_R_HAT or effective < _FEWEST_EFFECTIVE:
        document["notes"].append(f"The chains have not mixed well. Raise {option('iterations')}.")


def _describe_components(
    components: Pls, x: np.ndarray, fitted: np.ndarray, document: dict[str, Any]
) -> None:
    """How much of each trait's prediction the principal components keep."""
    shares = []
    for by_model, by_components in zip(fitted.T, components.predict(x).T, strict=True):
        shares.append(float(np.corrcoef(by_model, by_components)[0, 1] ** 2))
    document["share_of_prediction"] = shares
    kept = ", ".join(f"{share:.1%}" for share in shares)
    document["notes"].append(
        f"DP will use {len(components.score_variance)} principal components, which keep {kept} "
        "of the prediction's variance."
    )
