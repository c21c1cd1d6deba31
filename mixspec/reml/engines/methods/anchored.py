"""The anchored engine, for many traits of a plain model. Its code is loaded only when it runs."""

import numpy as np

from mixspec.linalg.backends import factor_bytes
from mixspec.model.moments import Moments
from mixspec.reml.constraints import Constraints
from mixspec.reml.engines.methods.protocol import LEAST_START, QUICK_REML, Cost, Job, factor_details
from mixspec.reml.engines.protocol import Blup
from mixspec.reml.errors import EstimationFailedError
from mixspec.reml.iteration import Optimum
from mixspec.runtime.lanes import LANES
from mixspec.runtime.memory import require_memory
from mixspec.runtime.threads import WORKERS

_SLOWER_WITH_GAPS = 20  # missing values take more probes and iterations
_NOT_PLAIN = (
    "maternal effects, random regressions, random terms that differ between traits, residual "
    "classes or a given matrix"
)


class AnchoredMethod:
    name = "anchored"

    def __init__(self, job: Job) -> None:
        self._job = job

    def unsupported(self) -> str | None:
        return None if self._job.design.is_plain else _NOT_PLAIN

    def pointless(self) -> str | None:
        if not self._job.estimating:
            return "one solve does not repay an anchor"
        if self._job.design.traits == 1:  # the anchor would be the exact factor
            return "one trait"
        return None

    def cost(self) -> Cost:
        if self._job.design.is_balanced:
            return Cost(QUICK_REML)
        return Cost(QUICK_REML * _SLOWER_WITH_GAPS)

    def prepare(self) -> None:
        self._single = self._job.one_trait
        require_memory(
            self._bytes(),
            f"The anchored engine, on {self._job.design.traits} traits,",
            "Fit fewer traits or factors together.",
        )

    def _bytes(self) -> float:
        design = self._job.design
        pattern = self._single.equations.pattern
        tree = self._single.cholesky.tree
        components = len(design.components)
        blocks = 6 + WORKERS * (components + 5)
        columns = LANES * blocks + components * design.traits
        solving = 4 * (tree.nonzeros * design.traits + design.y.size * columns)
        factoring = factor_bytes(pattern, tree, "numba")
        pev_blocks = 8 * 3 * pattern.equations * design.traits**2
        return solving + max(factoring, pev_blocks)

    def predict(self, roots: list[np.ndarray]) -> Blup:
        from mixspec.reml.engines.anchored.anchor import Anchor
        from mixspec.reml.engines.anchored.blup import anchored_blup
        from mixspec.reml.engines.anchored.system import Systems

        matrices = np.array([root @ root.T for root in roots])
        systems = Systems(self._job.design, Anchor(self._single, matrices))
        blup = anchored_blup(systems, roots, self._job.controls.seed)
        return Blup(blup.solution, blup.loglik, factor_details(self._single) | blup.details)

    def estimate(self, constraints: Constraints, moments: Moments) -> tuple[Optimum, Blup]:
        try:
            return self._estimate(constraints, moments)
        except np.linalg.LinAlgError as error:
            message = f"The anchored engine cannot fit these data. {error}"
            raise EstimationFailedError(message) from None

    def _estimate(self, constraints: Constraints, moments: Moments) -> tuple[Optimum, Blup]:
        from mixspec.reml.engines.anchored.blup import anchored_blup
        from mixspec.reml.engines.anchored.engine import AnchoredEngine
        from mixspec.reml.engines.anchored.estimation import AnchoredFit

        controls = self._job.controls
        parameters = constraints.parameters
        journal = self._job.journal(self.name, constraints.structure)
        engine = AnchoredEngine(self._job.design, self._single, controls.seed, journal)
        start = constraints.start(parameters.vector(moments.estimates, LEAST_START))
        optimum, of_reml = AnchoredFit(engine, constraints, controls.max_iterations).run(start)

        py = engine.data_solution()
        engine.forget_probes()
        blup = anchored_blup(engine.systems, parameters.roots(optimum.vector), controls.seed, py)
        details = factor_details(self._single) | of_reml | blup.details
        return optimum, Blup(blup.solution, blup.loglik, details)
