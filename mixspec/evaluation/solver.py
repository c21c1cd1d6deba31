"""From a model to labelled estimates, by REML or from given components."""

import logging
from dataclasses import dataclass
from typing import Literal

import numpy as np

from mixspec.errors import InputError
from mixspec.evaluation.estimates import Estimates, label_outcome
from mixspec.linalg.backends import Backend
from mixspec.linalg.threads import serial_blas
from mixspec.model.build import Model
from mixspec.model.checks import check_estimable
from mixspec.reml.solve import estimate, predict

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Solver:
    engine: Literal["auto", "exact"] = "auto"
    backend: Backend = "auto"
    max_iterations: int = 200

    def __post_init__(self) -> None:
        if self.engine not in ("auto", "exact"):
            raise InputError(f"Unknown engine {self.engine!r}. Choose auto or exact.")

    @serial_blas()
    def reml(self, model: Model) -> tuple[Estimates, list[str]]:
        """Also returns notes on what could not be estimated."""
        moments, notes = check_estimable(model)
        for note in notes:
            log.warning(note)
        outcome = estimate(
            model.design, moments, model.frame.fixed.centre, self.backend, self.max_iterations
        )
        return label_outcome(model, outcome), notes

    @serial_blas()
    def blup(self, model: Model, matrices: list[np.ndarray]) -> Estimates:
        return label_outcome(
            model, predict(model.design, matrices, model.frame.fixed.centre, self.backend)
        )
