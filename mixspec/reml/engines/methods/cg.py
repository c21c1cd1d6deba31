"""The CG engine, for BLUP of any model and size. Its code is loaded only when it runs."""

import numpy as np

from mixspec.reml.engines.methods.protocol import NO_INVERSE, QUICK_BLUP, Cost, Job
from mixspec.reml.engines.protocol import Blup
from mixspec.runtime.memory import require_memory

# A factorisation of this many flops an equation takes about twice as long as this engine.
_FLOPS_AN_EQUATION = 8e5


class CgMethod:
    name = "cg"

    def __init__(self, job: Job) -> None:
        self._job = job
        terms = job.design.terms
        self._equations = sum(term.relationship.size * len(term.effects) for term in terms)

    def unsupported(self) -> str | None:
        return None if self._job.design.has_inverses else NO_INVERSE

    def pointless(self) -> str | None:
        return None

    def cost(self) -> Cost:
        return Cost(max(QUICK_BLUP, _FLOPS_AN_EQUATION * self._equations))

    def prepare(self) -> None:
        """The memory is checked in `predict`, once the other engines' analyses have gone."""

    def predict(self, roots: list[np.ndarray]) -> Blup:
        from mixspec.reml.engines.iterative.blup import cg_blup

        design = self._job.design
        widest = max((len(term.effects) for term in design.terms), default=0)
        require_memory(
            8 * self._equations * (10 + 2.5 * widest),
            f"BLUP on {self._equations:,} equations",
            "Take fewer traits together.",
        )
        return cg_blup(design, roots, self._job.controls.seed)
