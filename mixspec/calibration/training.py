"""From samples to a calibration: validate the recipe, then learn from all of them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from mixspec.calibration import storage
from mixspec.calibration.calibration import sealed
from mixspec.calibration.covariates import Covariate
from mixspec.calibration.edits import main_space
from mixspec.calibration.methods.bayes.posterior import Posterior, diagnose
from mixspec.calibration.methods.factor_count import WIDE_LIMIT
from mixspec.calibration.methods.local import DISTANCE_COMPONENTS, at_edge
from mixspec.calibration.methods.pls import FactorMethod, Pls
from mixspec.calibration.pipeline import Learnt, TrainingSet, learn, learn_features
from mixspec.calibration.predictor import Predictor, as_linear
from mixspec.calibration.recipe import Recipe
from mixspec.calibration.response import Response
from mixspec.calibration.validation.held_out import HeldOut, validate
from mixspec.calibration.validation.recognition import signatures
from mixspec.calibration.validation.splits import Splits
from mixspec.errors import InputError
from mixspec.spectra.components import principal_components
from mixspec.vocabulary import LOCAL

_HIGHEST_R_HAT, _FEWEST_EFFECTIVE = 1.05, 100


@dataclass(frozen=True, eq=False)
class Task:
    recipe: Recipe
    response: Response
    covariates: tuple[Covariate, ...]
    values: np.ndarray  # as measured
    data: TrainingSet

    def by_split(self, held: HeldOut) -> pd.DataFrame:
        parts = np.split(np.arange(len(held.split)), np.flatnonzero(np.diff(held.split)) + 1)
        tables = (self.measures(held, rows).assign(split=held.split[rows[0]] + 1) for rows in parts)
        return pd.concat(tables, ignore_index=True)

    def measures(self, held: HeldOut, rows: np.ndarray | slice = slice(None)) -> pd.DataFrame:
        return self.response.measures(self.values[held.sample[rows]], held.predicted[rows], True)

    def edge(self) -> np.ndarray:
        """Which samples lie at the edge of the principal component space."""
        features, x = learn_features(self.data, self.recipe.scale)
        x = x[:, : len(features.columns)]
        return at_edge(
            principal_components(x, DISTANCE_COMPONENTS, not self.recipe.raw_distances), x
        )

    def by_place(self, held: HeldOut, edge: np.ndarray) -> pd.DataFrame:
        places = {"centre": ~edge[held.sample], "edge": edge[held.sample]}
        tables = {name: self.measures(held, rows) for name, rows in places.items() if rows.any()}
        return stacked(tables, "place")


def stacked(tables: dict[Any, pd.DataFrame], name: str) -> pd.DataFrame:
    """One table, whose first column holds the keys."""
    return pd.concat(tables, names=[name, None]).reset_index(0).reset_index(drop=True)


@dataclass(frozen=True, eq=False)
class Trained:
    document: dict[str, Any]
    tables: dict[str, pd.DataFrame]
    arrays: dict[str, np.ndarray]
    held_out: HeldOut
    fitted: np.ndarray  # of every sample, edited out or not
    reasons: np.ndarray


def train(task: Task, splits: Splits, transmittance: bool) -> Trained:
    recipe, response, data = task.recipe, task.response, task.data
    held = validate(recipe, data, splits)
    learnt = learn(replace(recipe, factors=held.factors) if held.factors else recipe, data)
    fitted = learnt.model.predict(learnt.inputs(data))
    predictor = _predictor(task, learnt, held.factors)
    mean = data.absorbance.mean(axis=0)
    arrays = {
        "absorbance_mean": mean,
        "signatures": signatures(data.absorbance),
        "trait_values": task.values,
    }
    document = {
        "trait": response.traits[0],
        "traits": list(response.traits),
        "log": response.log,
        "classes": list(response.classes),
        "method": recipe.method,
        "options": recipe.given(),
        "scale": bool(recipe.scale),
        "transmittance": transmittance,
        "split": splits.description,
        "absorbance_spread": float(np.sqrt(np.mean((data.absorbance - mean) ** 2))),
        "factors": None,
        "notes": [],
        "predictor": storage.encode(predictor, arrays, "predictor"),
    }
    tables = {"spectra.csv": _spectra_table(data), "coefficients.csv": _coefficients(task, learnt)}
    if linear := as_linear(learnt.model):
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
        pairs = zip(fitted.T, predictor.components.predict(learnt.inputs(data)).T, strict=True)
        document["share_of_prediction"] = shares = [
            float(np.corrcoef(*pair)[0, 1] ** 2) for pair in pairs
        ]
        kept = ", ".join(f"{share:.1%}" for share in shares)
        document["notes"].append(
            f"DP will use {len(predictor.space.variance)} principal components, which keep {kept} "
            "of the prediction's variance."
        )
    return Trained(sealed(document, arrays), tables, arrays, held, fitted, learnt.reasons)


def _predictor(task: Task, learnt: Learnt, factors: int | None) -> Predictor:
    recipe, model = task.recipe, learnt.model
    if isinstance(model, Pls) and len(model.y_loadings) < (factors or 1):
        raise InputError(
            f"These spectra hold only {len(model.y_loadings)} factor(s) for "
            f"{', '.join(task.response.traits)}. Lower --factors."
        )
    predictor = Predictor(learnt.features, task.covariates, model)
    if recipe.pc_scores:
        components = FactorMethod("pcr", recipe.scale).fit(learnt.x, learnt.y, recipe.pc_scores)
        return replace(predictor, components=components)
    return predictor if predictor.basis else replace(predictor, outlier_space=main_space(learnt.x))


def _spectra_table(data: TrainingSet) -> pd.DataFrame:
    low, median, high = np.quantile(data.absorbance, [0.025, 0.5, 0.975], axis=0)
    return pd.DataFrame(
        {"wavenumber": data.steps.points, "median": median, "low": low, "high": high}
    )


def _coefficients(task: Task, learnt: Learnt) -> pd.DataFrame:
    """The model's columns, with what is known of each. Covariates are in their own units."""
    features, linear = learnt.features, None if task.response.classes else as_linear(learnt.model)
    names = [name for covariate in task.covariates for name in covariate.names]
    table = pd.DataFrame(
        {"wavenumber": np.append(features.steps.places[features.columns], [np.nan] * len(names))}
    )
    extra: dict[str, Any] = {"covariate": [None] * len(features.columns) + names} if names else {}
    if isinstance(learnt.model, Pls) and learnt.model.vip is not None:
        extra["vip"] = learnt.model.vip
    if learnt.posterior and task.recipe.method == "bayes-b":
        extra["inclusion"] = learnt.posterior.inclusion
    if linear is None:
        return table.assign(**extra)
    weights = linear.weights.T * np.append(
        np.ones(len(features.columns)), features.covariate_weights
    )
    traits = map(task.response.fitted_name, task.response.traits)
    parts = [
        table.assign(coefficient=w, **extra, trait=t) for w, t in zip(weights, traits, strict=True)
    ]
    return _without_lone_trait(pd.concat(parts, ignore_index=True))


def _without_lone_trait(table: pd.DataFrame) -> pd.DataFrame:
    return table.drop(columns=["trait"] * (table["trait"].nunique() == 1))


def _describe_factors(
    task: Task, pls: Pls, held: HeldOut, document: dict[str, Any], tables: dict[str, pd.DataFrame]
) -> None:
    recipe = task.recipe
    most = recipe.factor_limit or WIDE_LIMIT
    if held.by_count is not None:
        most = held.by_count.shape[1]
    document["factors"] = len(pls.y_loadings)
    document["factors_chosen_by"] = (
        "given" if recipe.factors else f"{recipe.factor_rule} of 1 to {most}"
    )
    if held.by_count is not None:
        paths = enumerate(held.by_count.swapaxes(0, 1), 1)
        errors = {count: task.measures(replace(held, predicted=path)) for count, path in paths}
        tables["factor_errors.csv"] = _without_lone_trait(stacked(errors, "factors"))
        rmse = np.array([table["rmse"].iloc[-1] for table in errors.values()])
        if not recipe.factors and (gain := 1 - rmse.min() / rmse[document["factors"] - 1]) > 0.1:
            document["notes"].append(
                f"The error is {gain:.0%} lower with {rmse.argmin() + 1} factors. Consider "
                "--factor-rule minimum."
            )
    if not recipe.factors and document["factors"] == most > 1:
        document["notes"].append(
            "The error still falls at the largest count tried. Raise --max-factors."
        )


def _describe_chains(
    posterior: Posterior, document: dict[str, Any], tables: dict[str, pd.DataFrame]
) -> None:
    table = tables["chains.csv"] = diagnose(posterior)
    r_hat, effective = float(table["r_hat"].max()), float(table["ess"].min())
    error = float(
        table.loc[table["quantity"].str.startswith("prediction"), "monte_carlo_error"].max()
    )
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
        document["notes"].append("The chains have not mixed well. Raise --iterations.")
