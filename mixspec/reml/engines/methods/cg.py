"""The CG engine, for BLUP of any model and size. Its code is loaded only when it runs."""

import numpy as np

from mixspec.reml.engines.methods.protocol import NO_INVERSE, QUICK_BLUP, Cost, Job, iterative_bytes
from mixspec.reml.engines.protocol import Blup
from mixspec.runtime.memory import require_memory

# Under a given matrix the reliabilities take the exact factor, so this engine spares nothing.
_LAST_RESORT = 1e30


class CgMethod:
    name = "cg"

    def __init__(self, job: Job) -> None:
        self._job = job

    def unsupported(self) -> str | None:
        return None if self._job.design.has_inverses else NO_INVERSE

    def cost(self, bearable: float) -> Cost:
        terms = self._job.design.terms
        if all(term.relationship.is_local for term in terms):
            return Cost(QUICK_BLUP)
        return Cost(_LAST_RESORT)

    def prepare(self) -> None:
        """The memory is checked in `predict`, once the other engines' analyses have gone."""

    def predict(self, roots: list[np.ndarray]) -> Blup:
        from mixspec.reml.engines.iterative import iterative_blup
        from mixspec.reml.reduced.solver import Solver

        job = self._job
        equations = sum(term.relationship.size * len(term.effects) for term in job.design.terms)
        require_memory(
            iterative_bytes(job.design),
            f"BLUP on {equations:,} equations",
            "Take fewer traits together.",
        )
        blup, _ = iterative_blup(Solver.of(job.design, roots), job.contrast, job.controls.seed)
        return blup
