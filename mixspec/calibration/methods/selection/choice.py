"""The selection that a recipe names."""

import math

import numpy as np

from mixspec.calibration.methods.selection.scores import (
    best_columns,
    fisher_scores,
    significant_columns,
)
from mixspec.calibration.methods.selection.search import eliminate, evolve
from mixspec.calibration.methods.tuning import Inner
from mixspec.calibration.recipe import Recipe
from mixspec.spectra.components import spreads
from mixspec.vocabulary import BAYESIAN, CLASSIFIERS


def select_columns(recipe: Recipe, x: np.ndarray, y: np.ndarray, inner: Inner) -> np.ndarray:
    classes = recipe.method in CLASSIFIERS
    if recipe.select == "filter":
        return significant_columns(x, y, classes)
    if recipe.select == "fisher":
        count = recipe.select_count or math.ceil(x.shape[1] / 4)
        return best_columns(fisher_scores(x, y), count)
    if not classes:
        y = y / spreads(y)
    scale = recipe.scale or recipe.method in BAYESIAN
    if recipe.select == "genetic":
        return evolve(x, y, inner, scale)
    return eliminate(x, y, inner, scale, by_vip=recipe.select == "rfe-vip")
