"""Which engine runs: the one that was asked for, or the cheapest of those that take the model."""

import logging
from collections.abc import Sequence

import numpy as np

from mixspec.errors import InputError
from mixspec.reml.engines.methods.anchored import AnchoredMethod
from mixspec.reml.engines.methods.cg import CgMethod
from mixspec.reml.engines.methods.exact import ExactMethod
from mixspec.reml.engines.methods.protocol import Cost, Estimator, Job, Method
from mixspec.reml.errors import UnsupportedModelError

log = logging.getLogger(__name__)


# The most accurate engine comes first. It wins a tie, and its cost explains the choice.
FOR_REML: tuple[type[Estimator], ...] = (ExactMethod, AnchoredMethod)
FOR_BLUP: tuple[type[Method], ...] = (ExactMethod, CgMethod, AnchoredMethod)


def choose_engine[M: Method](job: Job, engines: Sequence[type[M]]) -> tuple[M, str]:
    """The engine, ready to run, and the reason for it."""
    methods = [engine(job) for engine in engines]
    if job.controls.engine == "auto":
        method, reason = _cheapest(methods)
    else:
        method = _named(methods, job.controls.engine)
        reason = "asked for"
    method.prepare()
    job.release_analysis()
    log.info("Engine: %s (%s).", method.name, reason)
    return method, reason


def _named[M: Method](methods: list[M], name: str) -> M:
    (method,) = (method for method in methods if method.name == name)
    if feature := method.unsupported():
        raise UnsupportedModelError(f"The {name} engine cannot take {feature}.")
    return method


def _cheapest[M: Method](methods: list[M]) -> tuple[M, str]:
    candidates = [method for method in methods if not method.unsupported()]
    if not candidates:
        raise InputError("No engine can take this model.")
    # The exact engine comes first, and its cost alone takes time to work out.
    costs: list[Cost] = []
    for method in reversed(candidates):
        bearable = min((cost.flops for cost in costs), default=np.inf)
        costs.insert(0, method.cost(bearable))
    best = int(np.argmin([cost.flops if cost.fits else np.inf for cost in costs]))
    return candidates[best], _verdict(costs[0], costs[best])


def _verdict(most_accurate: Cost, chosen: Cost) -> str:
    description = most_accurate.description
    if np.isinf(most_accurate.flops):
        return description
    if most_accurate is chosen:
        return f"{description}, which is quick"
    if most_accurate.flops > chosen.flops:
        return f"{description}, which is too slow"
    return f"{description}, which is too large"
