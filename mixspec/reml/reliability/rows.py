"""Henderson's equations as a sum over rows, each of which belongs to one region.

A row is a record, or a row of W where K⁻¹ = W'W. Nodes are the levels of each term in turn, then
the fixed columns. A record reaches a node through a *slot*: one incidence of one term.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from mixspec.linalg.pattern import starts
from mixspec.linalg.tree import index_arrays
from mixspec.model.design import Design, Term
from mixspec.reml.equations import whitened_loadings
from mixspec.reml.residuals import Residuals
from mixspec.runtime.jit import kernel


class Chosen(NamedTuple):
    """Compressed rows: the records, and then the rows of W."""

    indptr: np.ndarray
    node: np.ndarray
    slot: np.ndarray
    value: np.ndarray  # for a record, the covariate times the root of its weight
    block: np.ndarray  # (records,) residual block


class _Part(NamedTuple):
    """An incidence, or one term's W, in compressed rows."""

    indptr: np.ndarray
    level: np.ndarray
    value: np.ndarray
    first_node: int

    def lengths(self, rows: np.ndarray) -> np.ndarray:
        return np.asarray(self.indptr[rows + 1] - self.indptr[rows])


def _part(matrix: sp.csr_array, first_node: int) -> _Part:
    indptr, indices = index_arrays(matrix)
    return _Part(indptr, indices, matrix.data.astype(float, copy=False), int(first_node))


class Rows:
    """Every node is padded to the same width, with equations that no record reaches."""

    def __init__(self, design: Design, roots: list[np.ndarray], permanent: list[bool]) -> None:
        """`permanent` marks the terms that are permanent environments."""
        levels = [term.relationship.size for term in design.terms]
        self.first_node = starts(np.array([*levels, design.x.shape[1]]))
        self.block = design.patterns[0]  # each record's residual block
        slots = []
        priors = []
        widths = []
        for term, first, is_copied in zip(design.terms, self.first_node, permanent, strict=False):
            slots += [_part(z, first) for z in term.incidences]
            widths += [len(term.effects)] * len(term.incidences)
            prior = _prior_shares(term) if is_copied else _prior_root(term)
            priors.append(_part(prior, first))
        slots.append(_part(design.x, self.first_node[-2]))
        widths.append(design.traits)
        self._slots = slots
        self._priors = priors
        self._root_weight = np.sqrt(design.weight)

        self.width = max(widths)
        self.kept = np.zeros((design.x.shape[1], self.width))
        self.kept[:, : design.traits] = design.kept
        noise = Residuals(design, roots[len(design.terms) :])
        side_by_side = whitened_loadings(design, roots, noise)
        # Residual blocks × slots × traits × effects, with the last two padded.
        self.loadings = np.zeros((len(side_by_side), len(widths), self.width, self.width))
        for slot, part in enumerate(np.split(side_by_side, np.cumsum(widths)[:-1], axis=2)):
            self.loadings[:, slot, : design.traits, : widths[slot]] = part

    def chosen(self, records: np.ndarray, priors: list[np.ndarray]) -> Chosen:
        """These records, and then these rows of each term's W."""
        lengths = [sum(part.lengths(records) for part in self._slots)]
        lengths += [part.lengths(rows) for part, rows in zip(self._priors, priors, strict=True)]
        indptr = starts(np.concatenate(lengths))
        chosen = Chosen(
            indptr=indptr,
            node=np.empty(indptr[-1], np.int32),
            slot=np.empty(indptr[-1], np.int16),
            value=np.empty(indptr[-1]),
            block=self.block[records],
        )
        cursor = indptr[:-1].copy()
        for slot, part in enumerate(self._slots):
            _copy_rows(part, records, slot, cursor, chosen)
        chosen.value[: indptr[len(records)]] *= np.repeat(self._root_weight[records], lengths[0])
        first = len(records)
        for part, rows in zip(self._priors, priors, strict=True):
            _copy_rows(part, rows, 0, cursor[first:], chosen)
            first += len(rows)
        return chosen


@kernel
def _copy_rows(
    part: _Part, rows: np.ndarray, slot: int, cursor: np.ndarray, chosen: Chosen
) -> None:
    for k in range(len(rows)):
        for entry in range(part.indptr[rows[k]], part.indptr[rows[k] + 1]):
            chosen.node[cursor[k]] = part.first_node + part.level[entry]
            chosen.slot[cursor[k]] = slot
            chosen.value[cursor[k]] = part.value[entry]
            cursor[k] += 1


def _prior_root(term: Term) -> sp.csr_array:
    """W, with a row for each level.

    For an animal that is its deviation from the parent average, over its Mendelian SD.
    """
    size = term.relationship.size
    pedigree = term.relationship.pedigree
    if pedigree is None:
        return sp.eye_array(size, format="csr")
    members = np.column_stack([np.arange(size, dtype=np.int32), pedigree.parents])
    weights = np.outer(pedigree.mendelian_variance**-0.5, [1, -0.5, -0.5])
    known = members >= 0
    return sp.csr_array((weights[known], members[known], starts(known.sum(axis=1))), (size, size))


def _prior_shares(term: Term) -> sp.csr_array:
    """W for a permanent environment, with a row for each record.

    It is confounded with its animal's genetic effect, which two regions could not tell each other.
    So each region gets its own copy of the level, with the share of the prior precision that it
    has of the level's records.
    """
    z = term.incidences[0]
    return sp.csr_array((term.records_by_level[z.indices] ** -0.5, z.indices, z.indptr), z.shape)
