"""From a model to labelled estimates, by REML or from given components."""

import functools
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from mixspec.errors import InputError, TooLargeError
from mixspec.inference.estimates import Estimates, label_outcome
from mixspec.inference.hypotheses.satterthwaite import with_probed_columns
from mixspec.io.store.checkpoint import CheckpointFiles, discard
from mixspec.linalg.backends import Backend, MissingBackendError
from mixspec.model.build import Model
from mixspec.model.checks import check_estimable
from mixspec.model.structure import Structure
from mixspec.naming import option
from mixspec.reml import errors as core
from mixspec.reml.engines.choice import FOR_BLUP, FOR_REML
from mixspec.reml.engines.methods.protocol import Controls
from mixspec.reml.solve import estimate, predict
from mixspec.runtime.threads import serial_blas

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Settings:
    """The user's options for the engines."""

    engine: str = "auto"
    backend: Backend = "auto"
    max_iterations: int = 200
    seed: int = 1
    checkpoint: Path | None = None  # a folder, in which each REML run of a job has its own


def check_engine(settings: Settings, estimating: bool) -> None:
    if settings.seed < 0:
        raise InputError(f"{option('seed')} must be at least 0.")
    engines = FOR_REML if estimating else FOR_BLUP
    allowed = ["auto", *(engine.name for engine in engines)]
    if settings.engine not in allowed:
        job = "Estimating components" if estimating else "BLUP"
        raise InputError(
            f"{job} takes one of the engines {', '.join(allowed)}, not {settings.engine!r}."
        )


@contextmanager
def with_remedies() -> Iterator[None]:
    """The core says what went wrong. This adds the option that may cure it."""
    try:
        yield
    except MissingBackendError as error:
        raise InputError(f"{error} Or use {option('backend', 'numba')}.") from None
    except core.UnsupportedModelError as error:
        raise InputError(f"{error} Use {option('engine', 'auto')}.") from None
    except core.ExactTooLargeError as error:
        raise TooLargeError(f"{error} Use {option('engine', 'auto')}.") from None
    except core.EstimationFailedError as error:
        remedy = f"Use {option('engine', 'exact')}, or fit fewer traits together."
        raise InputError(f"{error} {remedy}") from None
    except core.BlupFailedError as error:
        raise InputError(f"{error} Use {option('engine', 'exact')}.") from None
    except core.HeldElementsError as error:
        raise InputError(
            f"{error} Check their correlations; one of exactly 1 needs the whole matrix held, or "
            f"{option('structure', 'TERM=rank1')}."
        ) from None


@serial_blas()
@with_remedies()
def reml(
    model: Model, settings: Settings, name: str = "fit", structure: Structure | None = None
) -> tuple[Estimates, list[str]]:
    """Also returns notes on what could not be estimated. `name` tells a job's checkpoints apart."""
    if structure is None:
        structure = Structure()
    model = with_probed_columns(model)
    known = {**structure.held, **dict.fromkeys(structure.loose, 0.0)}
    moments, notes = check_estimable(model, known)
    moments.uninformed.extend(structure.loose)
    for note in notes:
        log.warning(note)

    folder = None if settings.checkpoint is None else settings.checkpoint / name
    controls = _controls(settings, folder)
    try:
        outcome = estimate(model.design, moments, structure, model.frame.fixed.centre, controls)
    except core.EstimationFailedError:
        discard(folder)
        raise
    return label_outcome(model, outcome), notes


@serial_blas()
@with_remedies()
def blup(
    model: Model,
    matrices: list[np.ndarray],
    settings: Settings,
    errors: list[np.ndarray] | None = None,
) -> Estimates:
    """`errors` are the matrices' sampling errors. Without them, the matrices count as known."""
    if errors:
        model = with_probed_columns(model)
    outcome = predict(model.design, matrices, model.frame.fixed.centre, _controls(settings))
    return label_outcome(model, replace(outcome, errors=errors))


def _controls(settings: Settings, checkpoint: Path | None = None) -> Controls:
    open_store = None if checkpoint is None else functools.partial(CheckpointFiles, checkpoint)
    return Controls(
        engine=settings.engine,
        backend=settings.backend,
        max_iterations=settings.max_iterations,
        seed=settings.seed,
        open_store=open_store,
    )
