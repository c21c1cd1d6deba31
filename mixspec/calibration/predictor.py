"""What a calibration needs to predict: features, a model, and a space for scores and distances."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mixspec.calibration.covariates import Covariate
from mixspec.calibration.methods.models import Linear, Model
from mixspec.calibration.methods.pls import Pls
from mixspec.spectra.components import Space
from mixspec.spectra.preprocessing import Preprocessing

Map = Callable[[np.ndarray, np.ndarray], np.ndarray]  # of absorbances and covariates


@dataclass(frozen=True, eq=False)
class Features:
    """A model's columns: the selected spectral features, then the weighted covariates."""

    steps: Preprocessing
    reference: np.ndarray  # the mean filtered spectrum, for EMSC
    columns: np.ndarray
    covariate_weights: np.ndarray

    def of_filtered(self, filtered: np.ndarray, covariates: np.ndarray) -> np.ndarray:
        spectral = self.steps.features(filtered, self.reference).take(self.columns, axis=1)
        return np.hstack([spectral, covariates * self.covariate_weights])

    def folded(self, linear: Linear) -> Map:
        """A linear model of the columns, applied without forming them."""
        spectral_weights, covariate_slopes = np.split(linear.weights, [len(self.columns)])
        covariate_slopes = self.covariate_weights[:, None] * covariate_slopes
        directions = np.zeros((len(self.steps.places), linear.weights.shape[1]))
        directions[self.columns] = spectral_weights
        project = self.steps.projection(directions, self.reference)

        def apply(absorbance: np.ndarray, covariates: np.ndarray) -> np.ndarray:
            values = project(absorbance) + linear.intercept
            if len(covariate_slopes):
                values = values + covariates @ covariate_slopes
            return np.asarray(values)

        return apply


def as_linear(model: Model) -> Linear | None:
    if isinstance(model, Pls):
        weights = model.rotation @ model.y_loadings
        return Linear(weights, model.y_mean - model.x_mean @ weights)
    return model if isinstance(model, Linear) else None


@dataclass(frozen=True, eq=False)
class Predictor:
    features: Features
    covariates: tuple[Covariate, ...]
    model: Model
    components: Pls | None = None  # principal components that serve DP in place of the model's own
    outlier_space: Space | None = None  # where there are no scores

    @property
    def basis(self) -> Pls | None:
        """The scores that DP works on."""
        if self.components is not None:
            return self.components
        return self.model if isinstance(self.model, Pls) else None

    @property
    def space(self) -> Space:
        space = self.basis.space if self.basis else self.outlier_space
        assert space is not None
        return space

    @cached_property
    def _folded(self) -> Map:
        """One map that gives the scores and then, if the model is linear, its predictions."""
        space = self.space
        weights = [space.rotation]
        intercepts = [-space.mean @ space.rotation]
        linear = as_linear(self.model)
        if linear is not None:
            weights.append(linear.weights)
            intercepts.append(linear.intercept)
        return self.features.folded(Linear(np.hstack(weights), np.concatenate(intercepts)))

    def apply(
        self, absorbance: np.ndarray, covariates: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Predictions and scores in `space`. A sample with anything missing gets NaN."""
        projected = self._folded(absorbance, covariates)
        scores, outputs = np.split(projected, [len(self.space.variance)], axis=1)
        if not outputs.shape[1]:
            is_complete = ~np.isnan(scores.sum(axis=1))
            outputs = self._nonlinear_outputs(absorbance, covariates, is_complete)
        return outputs, scores

    def _nonlinear_outputs(
        self, absorbance: np.ndarray, covariates: np.ndarray, is_complete: np.ndarray
    ) -> np.ndarray:
        if is_complete.any():
            filtered = self.features.steps.filtered(absorbance[is_complete])
            x = self.features.of_filtered(filtered, covariates[is_complete])
        else:
            x = self.space.mean[None].copy()  # Any sample shows how many outputs there are.
        predicted = self.model.predict(x)
        outputs = np.full((len(is_complete), predicted.shape[1]), np.nan)
        outputs[is_complete] = predicted
        return outputs
