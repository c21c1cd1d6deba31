"""All the steps that are learnt from a training set, and their result."""

from dataclasses import dataclass, replace

import numpy as np

from mixspec.calibration.edits import reasons_to_drop
from mixspec.calibration.methods.bayes.posterior import Posterior
from mixspec.calibration.methods.classifiers.features import augmented
from mixspec.calibration.methods.models import Model
from mixspec.calibration.methods.regression import fit_bayesian, fit_factors, fit_local
from mixspec.calibration.methods.selection.choice import select_columns
from mixspec.calibration.methods.tuning import Inner
from mixspec.calibration.predictor import Features
from mixspec.calibration.recipe import Recipe
from mixspec.spectra.components import spreads
from mixspec.spectra.preprocessing import Preprocessing
from mixspec.vocabulary import BAYESIAN, FACTOR_METHODS, LOCAL


@dataclass(frozen=True, eq=False)
class TrainingSet:
    steps: Preprocessing
    absorbance: np.ndarray
    filtered: np.ndarray
    covariates: np.ndarray
    y: np.ndarray  # samples × traits on the fitted scale, or × classes of 0 and 1
    groups: np.ndarray
    apart: int | None = None  # the class that a two-step classifier takes first

    def take(self, rows: np.ndarray) -> TrainingSet:
        return replace(
            self,
            absorbance=self.absorbance[rows],
            filtered=self.filtered[rows],
            covariates=self.covariates[rows],
            y=self.y[rows],
            groups=self.groups[rows],
        )


@dataclass(frozen=True, eq=False)
class Learnt:
    features: Features
    model: Model
    x: np.ndarray  # what the model was fitted to
    y: np.ndarray
    reasons: np.ndarray  # why each training sample was dropped, if it was
    posterior: Posterior | None

    def inputs(self, data: TrainingSet) -> np.ndarray:
        return self.features.of_filtered(data.filtered, data.covariates)


def learn_features(data: TrainingSet, scale: bool) -> tuple[Features, np.ndarray]:
    """The features, and their values in this set.

    Without scaling, the covariates together get the variance of the whole spectrum, so that their
    units do not matter.
    """
    reference = data.filtered.mean(axis=0)
    x = data.steps.features(data.filtered, reference)
    weights = 1 / spreads(data.covariates)
    if len(weights) and not scale:
        weights *= np.sqrt(x.var(axis=0).sum() / len(weights)) or 1
    features = Features(data.steps, reference, np.arange(x.shape[1]), weights)
    if len(weights):
        x = np.hstack([x, data.covariates * weights])
    return features, x


def learn(recipe: Recipe, data: TrainingSet) -> Learnt:
    """Edit the samples, select the points, add any copies, and fit the model."""
    features, x = learn_features(data, recipe.scale)
    spectral = len(features.columns)
    reasons = np.full(len(x), "", object)
    if recipe.edits_samples:
        reasons = reasons_to_drop(recipe, x, spectral, data.y, Inner(data.groups, recipe.seed))
        data = data.take(reasons == "")
        features, x = learn_features(data, recipe.scale)
    if recipe.select:
        columns = select_columns(recipe, x[:, :spectral], data.y, Inner(data.groups, recipe.seed))
        features = replace(features, columns=columns)
        x = np.hstack([x[:, columns], x[:, spectral:]])
    if recipe.augment:  # A copy stays in the group of its source.
        filtered = data.steps.filtered(augmented(data.absorbance, recipe.augment, recipe.seed))
        data = data.take(np.tile(np.arange(len(x)), 1 + recipe.augment))
        x = features.of_filtered(filtered, data.covariates)

    inner = Inner(data.groups, recipe.seed)
    posterior = None
    model: Model
    if recipe.method in FACTOR_METHODS:
        model = fit_factors(recipe, x, data.y, inner)
    elif recipe.method in BAYESIAN:
        posterior = fit_bayesian(recipe, x, data.y)
        model = posterior.model
    elif recipe.method in LOCAL:
        model = fit_local(recipe, x, data.y, len(features.columns))
    else:
        from mixspec.calibration.methods.classifiers.training import fit_classifier

        model = fit_classifier(recipe, x, data.y, inner, data.apart)
    return Learnt(features, model, x=x, y=data.y, reasons=reasons, posterior=posterior)
