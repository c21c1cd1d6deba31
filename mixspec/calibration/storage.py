"""Fitted objects as JSON and arrays. Only the classes listed here can be built from a file.

Their names and fields are the saved format: changing one needs a new version and a migration.
"""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import numpy as np

from mixspec.calibration.covariates import Covariate
from mixspec.calibration.methods import models
from mixspec.calibration.methods.local import Local, LocalChangepoint
from mixspec.calibration.methods.pls import Pls
from mixspec.calibration.predictor import Features, Predictor
from mixspec.spectra.components import Space
from mixspec.spectra.filters import GapDerivative, SavitzkyGolay, Wavelet
from mixspec.spectra.preprocessing import Preprocessing

_CLASSES = (
    Predictor, Features, Covariate, Preprocessing, SavitzkyGolay, GapDerivative, Wavelet, Space,
    Pls, Local, LocalChangepoint, models.Linear, models.Standardised, models.Rectifier,
    models.Softmax, models.RadialKernel, models.Polynomials, models.Forest, models.Chained,
    models.TwoStep,
)  # fmt: skip
_BY_NAME = {cls.__name__: cls for cls in _CLASSES}


def encode(value: Any, arrays: dict[str, np.ndarray], name: str) -> Any:
    """The JSON of a value, whose arrays are added to `arrays` under dotted names."""
    if isinstance(value, np.ndarray):
        arrays[name] = np.array(value, order="C")
        return {"array": name}
    if isinstance(value, tuple):
        return [encode(item, arrays, f"{name}.{k}") for k, item in enumerate(value)]
    if isinstance(value, _CLASSES):
        content = {"class": type(value).__name__}
        for field in fields(value):
            content[field.name] = encode(getattr(value, field.name), arrays, f"{name}.{field.name}")
        return content
    return value.item() if isinstance(value, np.generic) else value


def decode(content: Any, arrays: Mapping[str, np.ndarray]) -> Any:
    if isinstance(content, list):
        return tuple(decode(item, arrays) for item in content)
    if not isinstance(content, dict):
        return content
    if "array" in content:
        return arrays[content["array"]]
    values = {name: decode(item, arrays) for name, item in content.items() if name != "class"}
    return _BY_NAME[content["class"]](**values)


def checksum(content: Any, arrays: Mapping[str, np.ndarray]) -> str:
    digest = hashlib.sha256(json.dumps(content, sort_keys=True).encode())
    for name in sorted(arrays):
        array = arrays[name]
        digest.update(f"{name}{array.shape}{array.dtype.str}".encode() + array.tobytes())
    return digest.hexdigest()
