"""The CG engine, for BLUP of any model and size. Its code is loaded only when it runs."""

import numpy as np

from mixspec.reml.engines.methods.protocol import NO_INVERSE, QUICK_BLUP, Cost, Job, iterative_bytes
from mixspec.reml.engines.protocol import Blup
from mixspec.runtime.memory import require_memory

# A factorisation of this many flops an equation takes about twice as long as this engine.
_FLOPS_AN_EQUATION = 2e5


class CgMethod:
    name = "cg"

    def __init__(self, job: Job) -> None:
        self._job = job
        terms = job.design.terms
        self._equations = sum(term.relationship.size * len(term.effects) for term in terms)

    def unsupported(self) -> str | None:
        return None if self._job.design.has_inverses else NO_INVERSE

    def cost(self, bearable: float) -> Cost:
        return Cost(max(QUICK_BLUP, _FLOPS_AN_EQUATION * self._equations))

    def prepare(self) -> None:
        """The memory is checked in `predict`, once the other engines' analyses have gone."""

    def predict(self, roots: list[np.ndarray]) -> Blup:
        from mixspec.reml.engines.iterative import iterative_blup
        from mixspec.reml.reduced.solver import Solver

        job = self._job
        require_memory(
            iterative_bytes(job.design),
            f"BLUP on {self._equations:,} equations",
            "Take fewer traits together.",
        )
        blup, _ = iterative_blup(Solver.of(job.design, roots), job.contrast, job.controls.seed)
        return blup
