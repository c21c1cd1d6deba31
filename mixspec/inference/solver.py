"""From a model to labelled estimates, by REML or from given components."""

import logging
from dataclasses import replace

import numpy as np

from mixspec.errors import InputError
from mixspec.inference.estimates import Estimates, label_outcome
from mixspec.inference.hypotheses.satterthwaite import with_probed_columns
from mixspec.model.build import Model
from mixspec.model.checks import check_estimable
from mixspec.model.structure import Structure
from mixspec.reml.solve import Settings, estimate, predict
from mixspec.runtime.threads import serial_blas

log = logging.getLogger(__name__)

ENGINES = ("auto", "exact", "anchored", "cg")


def check_engine(settings: Settings, estimating: bool) -> None:
    if settings.seed < 0:
        raise InputError("--seed must be at least 0.")
    allowed = ENGINES[:-1] if estimating else ENGINES
    if settings.engine not in allowed:
        job = "Estimating components" if estimating else "BLUP"
        raise InputError(
            f"{job} takes one of the engines {', '.join(allowed)}, not {settings.engine!r}."
        )


@serial_blas()
def reml(
    model: Model, settings: Settings, name: str = "fit", structure: Structure | None = None
) -> tuple[Estimates, list[str]]:
    """Also returns notes on what could not be estimated. `name` tells a job's checkpoints apart."""
    structure = structure or Structure()
    model = with_probed_columns(model)
    moments, notes = check_estimable(
        model, {**structure.held, **dict.fromkeys(structure.loose, 0.0)}
    )
    moments.uninformed.extend(structure.loose)
    for note in notes:
        log.warning(note)
    settings = replace(settings, checkpoint=settings.checkpoint and settings.checkpoint / name)
    outcome = estimate(model.design, moments, structure, model.frame.fixed.centre, settings)
    return label_outcome(model, outcome), notes


@serial_blas()
def blup(
    model: Model,
    matrices: list[np.ndarray],
    settings: Settings,
    errors: list[np.ndarray] | None = None,
) -> Estimates:
    """`errors` are the matrices' sampling errors. Without them, the matrices count as known."""
    if errors:
        model = with_probed_columns(model)
    outcome = predict(model.design, matrices, model.frame.fixed.centre, settings)
    return label_outcome(model, replace(outcome, errors=errors))
