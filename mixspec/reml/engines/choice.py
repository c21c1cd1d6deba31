"""Which engine runs, from the symbolic analysis of one trait and the memory that is free."""

from dataclasses import dataclass

import numpy as np

from mixspec.errors import InputError, TooLargeError
from mixspec.linalg.backends import Backend, factor_bytes
from mixspec.model.design import Design
from mixspec.reml.engines.exact import ExactEngine
from mixspec.runtime.lanes import LANES
from mixspec.runtime.memory import free_bytes, require_memory
from mixspec.runtime.threads import WORKERS

# Flops of one factorisation that count as quick. REML takes about 20 times that, and BLUP 3 times.
_QUICK_REML, _QUICK_BLUP = 1e11, 1e12
# BLUP is also exact while that takes at most about twice as long as cg, whose time is linear.
_CG_FLOPS_AN_EQUATION = 8e5
_GAPS_SLOW_ANCHORED = 20  # missing values cost the anchored engine more probes and iterations
_LEAST_WORDS = 20  # that the exact engine holds for each value of a level's block, with no fill
_NOT_PLAIN = (
    "maternal effects, random regressions, random terms that differ between traits, residual "
    "classes or a given matrix"
)


@dataclass(frozen=True, eq=False)
class Choice:
    engine: str
    reason: str
    single: ExactEngine | None = None  # an analysis to reuse; for the anchored engine, of one trait


def choose_engine(design: Design, wanted: str, backend: Backend, estimating: bool) -> Choice:
    """A job that cannot fit is refused here, before it allocates."""
    if wanted == "anchored" and not design.is_plain:
        raise InputError(f"The anchored engine cannot take {_NOT_PLAIN}. Use --engine auto.")
    if wanted == "auto":
        return _for_reml(design, backend) if estimating else _for_blup(design, backend)
    if wanted == "cg" or (wanted == "exact" and _is_analysed_whole(design)):
        return Choice(wanted, "asked for")
    single = ExactEngine(design.single_trait(), backend)
    return _within_memory(design, single, wanted, "asked for", estimating)


def _is_analysed_whole(design: Design) -> bool:
    """Otherwise one trait's analysis tells the cost of all."""
    return design.traits == 1 or not design.is_plain


def _for_reml(design: Design, backend: Backend) -> Choice:
    if not design.is_plain:
        return Choice("exact", f"no other engine estimates {_NOT_PLAIN}")
    if design.traits == 1:
        return Choice("exact", "one trait")
    single = ExactEngine(design.single_trait(), backend)
    quick = _QUICK_REML if design.is_balanced else _QUICK_REML * _GAPS_SLOW_ANCHORED
    flops = single.cholesky.flops * design.traits**3
    pays, reason = _exact_pays(flops, quick, _exact_bytes(design, single, estimating=True))
    return _within_memory(design, single, "exact" if pays else "anchored", reason, estimating=True)


def _for_blup(design: Design, backend: Backend) -> Choice:
    levels = np.array([term.relationship.size for term in design.terms], float)
    effects = np.array([len(term.effects) for term in design.terms])
    too_large = Choice("cg", "an exact factor would not fit in memory")
    if 8 * _LEAST_WORDS * levels @ effects**2 > free_bytes():
        return too_large
    whole = _is_analysed_whole(design)
    try:
        analysis = ExactEngine(design if whole else design.single_trait(), backend)
    except TooLargeError:
        return too_large
    if whole:
        flops = analysis.cholesky.flops
        needed = factor_bytes(analysis.equations.pattern, analysis.cholesky.tree, "numba")
    else:
        flops = analysis.cholesky.flops * design.traits**3
        needed = _exact_bytes(design, analysis, estimating=False)
    quick = max(_QUICK_BLUP, _CG_FLOPS_AN_EQUATION * levels @ effects)
    pays, reason = _exact_pays(flops, quick, needed)
    if not pays:
        return Choice("cg", reason)
    return Choice("exact", reason, analysis if whole else None)


def _exact_pays(flops: float, quick: float, needed: float) -> tuple[bool, str]:
    """Also returns the reason."""
    cost = f"an exact factorisation takes {flops:.0e} flops and {needed / 1e9:.1f} GB"
    if flops > quick:
        return False, f"{cost}, which is too slow"
    if needed > free_bytes():
        return False, f"{cost}, which is too large"
    return True, f"{cost}, which is quick"


def _within_memory(
    design: Design, single: ExactEngine, engine: str, reason: str, estimating: bool
) -> Choice:
    job = f"The {engine} engine, on {design.traits} traits,"
    if engine == "exact":
        require_memory(_exact_bytes(design, single, estimating), job, "Use --engine auto.")
        return Choice(engine, reason)
    require_memory(_anchored_bytes(design, single), job, "Fit fewer traits or factors together.")
    return Choice(engine, reason, single)


def _exact_bytes(design: Design, single: ExactEngine, estimating: bool) -> float:
    pattern, traits = single.equations.pattern, design.traits
    parameters = estimating * len(design.components) * traits * (traits + 1) / 2
    working = 8 * parameters * traits * (pattern.equations + 2 * len(design.y))
    return factor_bytes(pattern, single.cholesky.tree, "numba") * traits**2 + working


def _anchored_bytes(design: Design, single: ExactEngine) -> float:
    pattern, tree, traits = single.equations.pattern, single.cholesky.tree, design.traits
    blocks = 6 + WORKERS * (len(design.components) + 5)
    solving = 4 * (
        tree.nonzeros * traits + design.y.size * (LANES * blocks + len(design.components) * traits)
    )
    return solving + max(
        factor_bytes(pattern, tree, "numba"), 8 * 3 * pattern.equations * traits**2
    )
