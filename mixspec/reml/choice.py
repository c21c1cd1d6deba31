"""Which engine runs, from the symbolic analysis of one trait and the memory that is free."""

from dataclasses import dataclass

from mixspec.errors import InputError, TooLargeError
from mixspec.linalg.backends import Backend, factor_bytes
from mixspec.linalg.lanes import LANES
from mixspec.linalg.memory import free_bytes, require_memory
from mixspec.linalg.threads import WORKERS
from mixspec.model.design import Design
from mixspec.reml.exact import ExactEngine

# Flops of one factorisation that count as quick. REML takes about 20 times that, and BLUP 3 times.
_QUICK_REML, _QUICK_BLUP = 1e11, 1e12
_GAPS_SLOW_ANCHORED = 20  # missing values cost the anchored engine more probes and iterations
_MOST_ANALYSED = 2_000_000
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
    traits = design.traits
    if wanted == "anchored" and not design.is_plain:
        raise InputError(f"The anchored engine cannot take {_NOT_PLAIN}. Use --engine auto.")
    if wanted == "cg" or (
        traits == 1 and wanted != "anchored" and (estimating or wanted == "exact")
    ):
        return Choice(
            "exact" if wanted == "auto" else wanted,
            "asked for" if wanted != "auto" else "one trait",
        )
    levels = sum(term.relationship.size for term in design.terms)
    if wanted == "auto" and not estimating and levels > _MOST_ANALYSED:
        return Choice("cg", f"{levels:,} levels take about as long to order as to solve")
    if not design.is_plain:
        return _without_anchor(design, wanted, backend, estimating)
    try:
        single = ExactEngine(design.single_trait(), backend)
    except TooLargeError:
        if estimating or wanted != "auto":
            raise
        return Choice("cg", "the factor of even one trait would not fit in memory")

    flops = single.cholesky.flops * traits**3
    needs = {
        "exact": _exact_bytes(design, single, estimating),
        "anchored": _anchored_bytes(design, single),
    }
    cost = f"an exact factorisation takes {flops:.0e} flops and {needs['exact'] / 1e9:.1f} GB"
    quick = _QUICK_BLUP
    if estimating:
        quick = _QUICK_REML * (1 if design.is_balanced else _GAPS_SLOW_ANCHORED)
    if wanted != "auto":
        engine, reason = wanted, "asked for"
    elif flops <= quick and needs["exact"] <= free_bytes():
        engine, reason = "exact", f"{cost}, which is quick"
    elif estimating or (
        traits > 1 and single.cholesky.flops <= quick and needs["anchored"] <= free_bytes()
    ):
        engine, reason = "anchored", f"{cost}, which is too {'slow' if flops > quick else 'large'}"
    else:
        return Choice("cg", f"{cost}, which is too {'slow' if flops > quick else 'large'}")
    remedy = "Use --engine auto." if wanted == "exact" else "Fit fewer traits or factors together."
    require_memory(needs[engine], f"The {engine} engine, on {traits} traits,", remedy)
    return Choice(engine, reason, single if engine == "anchored" or traits == 1 else None)


def _without_anchor(design: Design, wanted: str, backend: Backend, estimating: bool) -> Choice:
    if estimating or wanted == "exact":
        return Choice(
            "exact", "asked for" if wanted == "exact" else f"no other engine estimates {_NOT_PLAIN}"
        )
    try:
        engine = ExactEngine(design, backend)
    except TooLargeError:
        return Choice("cg", "the factor would not fit in memory")
    cost = f"an exact factorisation takes {engine.cholesky.flops:.0e} flops"
    if engine.cholesky.flops > _QUICK_BLUP:
        return Choice("cg", f"{cost}, which is too slow")
    return Choice("exact", f"{cost}, which is quick", engine)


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
