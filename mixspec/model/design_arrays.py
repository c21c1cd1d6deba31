"""A design as named arrays, which a result can save."""

from collections.abc import Mapping

import numpy as np
import scipy.sparse as sp

from mixspec.covariances.additive import Additive
from mixspec.covariances.given import Given
from mixspec.covariances.independent import Independent
from mixspec.covariances.protocol import Relationship
from mixspec.model.design import Design, Term, make_design
from mixspec.model.term_operator import Effect

_SPARSE_PARTS = ("data", "indices", "indptr", "shape")
_PEDIGREE_PARTS = ("parents", "inbreeding", "mendelian_variance")


def design_arrays(design: Design) -> dict[str, np.ndarray]:
    arrays = {
        "design.y": np.where(design.observed, design.y, np.nan),
        "design.is_slope": design.least_squares[0].last,
        "design.allowed": np.column_stack([fit.allowed for fit in design.least_squares]),
        "design.residual_class": design.residual_class,
        "design.weight": design.weight,
        "design.is_genetic": np.array([term.is_genetic for term in design.terms], bool),
        **_sparse_arrays("design.x", design.x),
    }
    for k, term in enumerate(design.terms):
        name = f"design.term{k}"
        arrays[f"{name}.effects"] = np.array(term.effects)
        for i, z in enumerate(term.incidences):
            arrays |= _sparse_arrays(f"{name}.z{i}", z)
        relationship = term.relationship
        if relationship.pedigree is not None:
            for part in _PEDIGREE_PARTS:
                arrays[f"{name}.{part}"] = getattr(relationship.pedigree, part)
        elif not relationship.is_independent:
            arrays |= _sparse_arrays(f"{name}.inverse", relationship.inverse)
    # A result makes its arrays read-only, which views can be by themselves.
    return {name: array.view() for name, array in arrays.items()}


def design_from(saved: Mapping[str, np.ndarray]) -> Design | None:
    """None if the arrays hold no design."""
    if "design.y" not in saved:
        return None
    arrays = {name: array.copy() for name, array in saved.items() if name.startswith("design.")}
    terms = []
    for k, is_genetic in enumerate(arrays["design.is_genetic"]):
        name = f"design.term{k}"
        incidences: list[sp.csr_array] = []
        while f"{name}.z{len(incidences)}.data" in arrays:
            incidences.append(_sparse(arrays, f"{name}.z{len(incidences)}"))
        effects = tuple(Effect(*effect) for effect in arrays[f"{name}.effects"].tolist())
        relationship = _relationship(arrays, name, incidences[0].shape[1])
        terms.append(Term(relationship, tuple(incidences), effects, bool(is_genetic)))
    design, _ = make_design(
        y=arrays["design.y"],
        x=_sparse(arrays, "design.x"),
        is_slope=arrays["design.is_slope"],
        terms=tuple(terms),
        residual_class=arrays["design.residual_class"],
        weight=arrays["design.weight"],
        allowed=arrays["design.allowed"],
    )
    return design


def _relationship(arrays: Mapping[str, np.ndarray], name: str, size: int) -> Relationship:
    if f"{name}.parents" in arrays:
        return Additive(*(arrays[f"{name}.{part}"] for part in _PEDIGREE_PARTS))
    if f"{name}.inverse.data" in arrays:
        return Given(_sparse(arrays, f"{name}.inverse"))
    return Independent(size)


def _sparse_arrays(name: str, matrix: sp.csr_array) -> dict[str, np.ndarray]:
    return {f"{name}.{part}": np.asarray(getattr(matrix, part)) for part in _SPARSE_PARTS}


def _sparse(arrays: Mapping[str, np.ndarray], name: str) -> sp.csr_array:
    data, indices, indptr, shape = (arrays[f"{name}.{part}"] for part in _SPARSE_PARTS)
    matrix = sp.csr_array((data, indices, indptr), tuple(shape))
    matrix.check_format()  # kernels trust the indices
    return matrix
