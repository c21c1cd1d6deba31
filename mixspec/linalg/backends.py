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
_MANY_EQUATIONS, _DENSE_FLOPS_EACH = 150_000, 8e5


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
    ours = tree
    if backend == "auto":
        backend = "cholmod" if cholmod.is_installed() else "numba"
        if backend == "cholmod" and pattern.equations > _MANY_EQUATIONS:
            ours = tree or minimum_degree_tree(pattern)
            sparse = ours.flops < _DENSE_FLOPS_EACH * pattern.equations
            one_thread = ours.below.max() > WIDEST
            if sparse or one_thread or factor_bytes(pattern, ours, "cholmod") > free_bytes():
                backend = "numba"
    if backend == "cholmod":
        tree = tree or elimination_tree(pattern, cholmod.node_order(pattern))
    else:
        tree = ours or minimum_degree_tree(pattern)
    require_memory(
        factor_bytes(pattern, tree, backend),
        f"Factoring these {pattern.equations:,} equations",
        "Fit fewer traits or factors together, or fewer herds.",
    )
    return backend, tree


def factor_bytes(pattern: BlockPattern, tree: EliminationTree, backend: str) -> float:
    # A square dense core takes two words a non-zero; CHOLMOD's copies of it take four more.
    words = (6 if backend == "cholmod" else 2) * tree.nonzeros + 4 * float(pattern.offset[-1])
    return 8 * words
