"""A job, and what every engine must say and do about it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from mixspec.linalg.backends import Backend
from mixspec.model.design import Design
from mixspec.model.moments import Moments
from mixspec.model.structure import Structure
from mixspec.reml.constraints import Constraints
from mixspec.reml.engines.exact import ExactEngine
from mixspec.reml.engines.protocol import Blup
from mixspec.reml.iteration import Optimum
from mixspec.reml.journal import Journal, Store, checksum
from mixspec.runtime.lanes import LANES

# An exact factorisation of this many flops is quick, so no approximation is worth its error.
# REML takes about 20 times as long as one factorisation, and BLUP 3 times.
QUICK_REML = 1e11
QUICK_BLUP = 1e12
LEAST_START = 0.02  # eigenvalue of a moment estimate, as a share of the total variance
NO_INVERSE = "a covariance that has no sparse inverse"


@dataclass(frozen=True)
class Controls:
    """How a job is to be run."""

    engine: str = "auto"
    backend: Backend = "auto"
    max_iterations: int = 200
    seed: int = 1
    open_store: Callable[[str], Store] | None = None  # the checkpoint, given the job's checksum


@dataclass(eq=False)
class Job:
    design: Design
    contrast: np.ndarray  # weights of fixed columns, whose covariance with each column is wanted
    controls: Controls
    estimating: bool  # REML, as opposed to BLUP at given matrices

    @cached_property
    def one_trait(self) -> ExactEngine:
        """The symbolic analysis of one trait of a plain design, which tells the cost of all."""
        return ExactEngine(self.design.single_trait(), self.controls.backend)

    def release_analysis(self) -> None:
        self.__dict__.pop("one_trait", None)

    def journal(self, engine: str, structure: Structure) -> Journal:
        controls = self.controls
        if controls.open_store is None:
            return Journal()
        start = [matrix.tolist() for matrix in structure.start]
        settings = [engine, controls.seed, controls.max_iterations]
        restrictions = [structure.held, structure.ranks, start]
        return Journal(controls.open_store(checksum(self.design, [*settings, *restrictions])))


@dataclass(frozen=True)
class Cost:
    """What a job would take, as the flops of an exact factorisation that is as good a bargain."""

    flops: float
    fits: bool = True  # an engine of last resort leaves this, and checks its memory in `prepare`
    description: str = ""


class Method(Protocol):
    """An engine that has been offered a job."""

    name: str

    def __init__(self, job: Job) -> None: ...

    def unsupported(self) -> str | None:
        """What the model has that this engine cannot take, if anything."""

    def cost(self, bearable: float) -> Cost:
        """It need not be worked out in full once it is clearly above the `bearable` flops."""

    def prepare(self) -> None:
        """Take the job, or refuse one that cannot fit before it allocates."""

    def predict(self, roots: list[np.ndarray]) -> Blup:
        """BLUP at the matrices ΛΛ'."""


class Estimator(Method, Protocol):
    """An engine that can also estimate the matrices."""

    def estimate(self, constraints: Constraints, moments: Moments) -> tuple[Optimum, Blup]:
        """The REML estimates, and BLUP at them."""


def iterative_bytes(design: Design) -> float:
    """What BLUP by iteration holds at its peak: the solutions, their PEVs, and blocks to solve."""
    solutions = sum(term.relationship.size * len(term.effects) for term in design.terms)
    widest = max((len(term.effects) for term in design.terms), default=0)
    return 8.0 * solutions * (6 + 1.5 * widest) + 4.0 * LANES * 2 * design.y.size


def factor_details(engine: ExactEngine) -> dict[str, Any]:
    return {
        "backend": engine.cholesky.backend,
        "equations": engine.equations.pattern.equations,
        "factorisation_flops": engine.cholesky.flops,
    }
