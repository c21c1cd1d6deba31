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
    if document["fingerprint"] != _version_1_fingerprint(document, old):
        raise ValueError("it was changed after it was saved")
    trait = document["trait"]
    arrays = {
        "absorbance_mean": old["absorbance_mean"],
        "signatures": old["signatures"],
        "trait_values": old["trait_values"][:, None],
    }
    added = {
        "traits": [trait],
        "log": False,
        "classes": [],
        "instrument_column": None,
        "predictor": storage.encode(_version_1_predictor(document, old), arrays, "predictor"),
    }
    new_tables = dict(tables)
    for name in "validation.csv", "predictions.csv":
        if name in tables:
            new_tables[name] = tables[name].assign(trait=trait)
    return document | added, new_tables, arrays


def _version_1_fingerprint(document: dict[str, Any], old: Mapping[str, np.ndarray]) -> str:
    settings = [document[key] for key in ("trait", "savgol", "emsc", "y_mean")]
    digest = hashlib.sha256(json.dumps(settings).encode())
    for name in ("points", "stretches", "emsc_reference", "x_mean", "rotation", "y_loadings"):
        digest.update(np.ascontiguousarray(old[name], "<f8").tobytes())
    return "cal-" + digest.hexdigest()[:16]


def _version_1_predictor(document: dict[str, Any], old: Mapping[str, np.ndarray]) -> Predictor:
    savgol = SavitzkyGolay(*document["savgol"]) if document["savgol"] else None
    steps = Preprocessing(
        old["points"], old["stretches"], savgol, snv=False, emsc_degree=document["emsc"]
    )
    features = Features(
        steps=steps,
        reference=old["emsc_reference"],
        columns=np.arange(len(steps.points)),
        covariate_weights=np.empty(0),
    )
    pls = Pls(
        x_mean=old["x_mean"],
        rotation=old["rotation"],
        x_loadings=old["x_loadings"],
        score_variance=old["score_variance"],
        y_mean=np.array([document["y_mean"]]),
        y_loadings=old["y_loadings"][:, None],
    )
    return Predictor(features, covariates=(), model=pls)


def from_version_2(document: dict[str, Any]) -> dict[str, Any]:
    """The prefix of the spectral columns was not kept."""
    return document | {"spectral_columns": None}
