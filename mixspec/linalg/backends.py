"""Which backend factors a pattern, in what order, and whether that fits in memory."""

from typing import Literal, get_args

from mixspec.errors import InputError
from mixspec.linalg import cholmod
from mixspec.linalg.ordering import minimum_degree_tree
from mixspec.linalg.pattern import BlockPattern
from mixspec.linalg.tree import EliminationTree, elimination_tree
from mixspec.runtime.memory import free_bytes, require_memory
from mixspec.runtime.wide import WIDEST

Backend = Literal["auto", "cholmod", "numba"]

# A whole command with CHOLMOD takes over 1.5 times as long on many equations with little dense
# work for each: see benchmarks/backends.py.
_MANY_EQUATIONS = 150_000
_DENSE_FLOPS_EACH = 8e5


class MissingBackendError(InputError):
    """The backend that was asked for is not installed."""


def plan(
    pattern: BlockPattern, backend: Backend, tree: EliminationTree | None
) -> tuple[str, EliminationTree]:
    """`tree` fixes the ordering; without it the backend orders."""
    if backend not in get_args(Backend):
        raise InputError(f"Unknown backend {backend!r}. Choose auto, cholmod or numba.")
    if backend == "cholmod" and not cholmod.is_installed():
        raise MissingBackendError(
            "The cholmod backend needs scikit-sparse 0.5 or later. Install it with "
            "`conda install -c conda-forge scikit-sparse`."
        )
    numba_tree = tree
    if backend == "auto":
        backend = "cholmod" if cholmod.is_installed() else "numba"
        if backend == "cholmod" and pattern.equations > _MANY_EQUATIONS:
            if numba_tree is None:
                numba_tree = minimum_degree_tree(pattern)
            if not _suits_cholmod(pattern, numba_tree):
                backend = "numba"
    if backend == "numba":
        tree = minimum_degree_tree(pattern) if numba_tree is None else numba_tree
    elif tree is None:
        tree = elimination_tree(pattern, cholmod.node_order(pattern))
    require_memory(
        factor_bytes(pattern, tree, backend),
        f"Factoring these {pattern.equations:,} equations",
        "Fit fewer traits or factors together, or fewer herds.",
    )
    return backend, tree


def _suits_cholmod(pattern: BlockPattern, tree: EliminationTree) -> bool:
    """Whether CHOLMOD is the quicker on a large pattern, and has the memory that it needs."""
    is_sparse = tree.flops < _DENSE_FLOPS_EACH * pattern.equations
    needs_one_thread = tree.below.max() > WIDEST
    if is_sparse or needs_one_thread:
        return False
    return factor_bytes(pattern, tree, "cholmod") <= free_bytes()


def factor_bytes(pattern: BlockPattern, tree: EliminationTree, backend: str) -> float:
    # A square dense core takes two words a non-zero; CHOLMOD's copies of it take four more.
    words_per_nonzero = 6 if backend == "cholmod" else 2
    words = words_per_nonzero * tree.nonzeros + 4 * float(pattern.offset[-1])
    return 8 * words
