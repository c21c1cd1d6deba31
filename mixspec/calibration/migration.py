"""Calibrations of earlier format versions, in today's."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from mixspec.calibration import storage
from mixspec.calibration.methods.pls import Pls
from mixspec.calibration.predictor import Features, Predictor
from mixspec.spectra.filters import SavitzkyGolay
from mixspec.spectra.preprocessing import Preprocessing


def from_version_1(
    document: dict[str, Any], tables: Mapping[str, pd.DataFrame], old: Mapping[str, np.ndarray]
) -> tuple[dict[str, Any], dict[str, pd.DataFrame], dict[str, np.ndarray]]:
    """PLS of one trait. The fingerprint stays, so that its components still match."""
    settings = [document[key] for key in ("trait", "savgol", "emsc", "y_mean")]
    digest = hashlib.sha256(json.dumps(settings).encode())
    for name in ("points", "stretches", "emsc_reference", "x_mean", "rotation", "y_loadings"):
        digest.update(np.ascontiguousarray(old[name], "<f8").tobytes())
    if document["fingerprint"] != "cal-" + digest.hexdigest()[:16]:
        raise ValueError("it was changed after it was saved")

    trait, savgol, emsc, y_mean = settings
    steps = Preprocessing(
        old["points"], old["stretches"], savgol and SavitzkyGolay(*savgol), False, emsc
    )
    features = Features(steps, old["emsc_reference"], np.arange(len(steps.points)), np.empty(0))
    x_side = (old[name] for name in ("x_mean", "rotation", "x_loadings", "score_variance"))
    x_mean, rotation, loadings, variance = x_side
    pls = Pls(x_mean, rotation, loadings, variance, np.array([y_mean]), old["y_loadings"][:, None])
    arrays = {name: old[name] for name in ("absorbance_mean", "signatures")}
    arrays["trait_values"] = old["trait_values"][:, None]
    added = {
        "traits": [trait],
        "log": False,
        "classes": [],
        "instrument_column": None,
        "predictor": storage.encode(Predictor(features, (), pls), arrays, "predictor"),
    }
    by_trait = "validation.csv", "predictions.csv"
    named = {name: t.assign(trait=trait) if name in by_trait else t for name, t in tables.items()}
    return document | added, named, arrays


def from_version_2(document: dict[str, Any]) -> dict[str, Any]:
    """The prefix of the spectral columns was not kept."""
    return document | {"spectral_columns": None}
