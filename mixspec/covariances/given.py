"""A user's own relationship matrix or its inverse, such as a genomic or single-step one."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.linalg
import scipy.sparse as sp

from mixspec.errors import InputError, examples
from mixspec.io.cells.labels import encode, identifiers, index_of, is_present
from mixspec.io.cells.numbers import number_matrix, numbers, try_numbers
from mixspec.io.reading.formats import Part
from mixspec.io.table import Column, Table, concatenate, flags, matches
from mixspec.linalg.cholesky import Cholesky
from mixspec.linalg.pattern import block_pattern
from mixspec.runtime.memory import require_memory
from mixspec.runtime.wide import blas_for

_ROUNDING = 1e-6  # between the two triangles, relative to the diagonal
_SINGULAR = 1e-8  # the share of a level's variance that the others must leave


class Given:
    """K, held as its sparse inverse and a factor of that."""

    def __init__(self, inverse: sp.csr_array) -> None:
        self.inverse, self.size = inverse, int(inverse.shape[0])
        pattern = block_pattern(abs(inverse), np.ones(self.size, int))
        entries = inverse[pattern.indices, pattern.columns()]
        self._factor = Cholesky(pattern, "numba")
        self.logdet = -self._factor.factorise(entries)
        self.diagonal = self._factor.selected_inverse()[pattern.offset[pattern.indptr[:-1]]]
        if (self.diagonal * inverse.diagonal()).max() > 1 / _SINGULAR:
            raise np.linalg.LinAlgError("The matrix is singular but for rounding.")
        self._factor.factorise(entries)

    def multiply(self, v: np.ndarray) -> None:
        v[:] = self._factor.solve(v)

    def multiply_by_root(self, v: np.ndarray) -> None:
        v[:] = self._factor.draw(v)

    def needed_for(self, levels: np.ndarray) -> np.ndarray:
        return np.ones(self.size, bool)

    def restrict(self, kept: np.ndarray) -> "Given":
        return self


@dataclass(frozen=True, eq=False)
class LabelledMatrix:
    name: str
    ids: pa.Array
    relationship: Given


def load_matrix(parts: list[Part], is_inverse: bool) -> LabelledMatrix:
    """From rows of id, id and value, or from a square table with ids along the top and the side."""
    tables = [_without_header(part) for part in parts]
    table, name = concatenate(tables), parts[0].origin.name
    if len(table) == 0 or len(table.columns) < 3:
        raise InputError(
            f"{name} is no matrix. Give rows of id, id and value, or a square table with ids."
        )
    ids, matrix = _square(table) if len(table.columns) > 3 else _triplets(table)
    if not (positive := matrix.diagonal() > 0).all():
        raise InputError(
            f"{name} has no positive diagonal element for {ids[int(positive.argmin())].as_py()!r}. "
            "Add it."
        )
    try:
        if not is_inverse:
            require_memory(
                90.0 * len(ids) ** 2, f"Inverting {name}", "Give its sparse inverse with --inverse."
            )
            with blas_for(len(ids)):
                factor = scipy.linalg.cho_factor(matrix.toarray(), overwrite_a=True)
            inverse = scipy.linalg.cho_solve(factor, np.eye(len(ids)), overwrite_b=True)
            matrix = sp.csr_array((inverse + inverse.T) / 2)
        return LabelledMatrix(name, ids, Given(matrix))
    except np.linalg.LinAlgError:
        raise InputError(
            f"{name} is singular or not positive definite. A genomic matrix needs blending first, "
            "as "
            "in 0.95 G + 0.05 A; an inverse must hold no parent groups, and enough digits."
        ) from None


def _without_header(part: Part) -> Table:
    """The columns are named by the header, or by number where there is none."""
    table = part.read()
    if len(table) == 0:
        return table
    if table.columns[-1].values.null_count == len(table):  # rows end in a separator
        table = replace(table, columns=table.columns[:-1])
    if not part.headed and len(table.columns) > 2:
        table = _under_header(table)
    if len(table.columns) == 3 and "value" in table:
        table = replace(
            table, columns=tuple(sorted(table.columns, key=lambda c: c is table["value"]))
        )
    return table


def _under_header(table: Table) -> Table:
    top = table.slice(0, min(20, len(table)))
    if len(table.columns) > 3:
        place = int(is_present(top.columns[-1].text()).argmax())
    else:
        # A row with a faulty value is no header: it holds a number, or one id twice.
        one, other = (column.text() for column in top.columns[:2])
        of_data = np.any([np.isfinite(try_numbers(column)[0]) for column in top.columns], axis=0)
        of_data |= flags(pc.equal(one, other)) & ~matches(one, "(?i)^(id|animal)$")
        place = int(of_data.argmax() if of_data.any() else len(top)) - 1
    if place < 0:
        return table
    body = table.slice(place + 1, len(table) - place - 1)
    names = (column.text()[place].as_py() or "" for column in top.columns)
    return Table(
        tuple(replace(c, name=n) for c, n in zip(body.columns, names, strict=True)), body.positions
    )


def _ids(column: Column) -> pa.Array:
    ids = identifiers(column)
    if ids.null_count:
        raise column.error(is_present(ids).argmin(), "is no id. Fill it in.")
    return ids


def _triplets(table: Table) -> tuple[pa.Array, sp.csr_array]:
    """Either triangle or both; elements left out are 0."""
    labels, values = (
        encode(pa.concat_arrays(list(map(_ids, table.columns[:2])))),
        numbers(table.columns[2]),
    )
    if np.isnan(values).any():
        raise table.columns[2].error(
            np.isnan(values).argmax(), "is missing. Write 0, or remove the row."
        )
    (low, high), size = np.sort(labels.codes.reshape(2, -1), axis=0), len(labels.levels)
    _, first, element = np.unique(high * size + low, return_index=True, return_inverse=True)
    lower = sp.csr_array((values[first], (high[first], low[first])), (size, size))
    spread = np.sqrt(np.abs(lower.diagonal()))
    if (
        differs := np.abs(values - values[first][element]) > _ROUNDING * spread[low] * spread[high]
    ).any():
        earlier = table.positions.describe(first[element[differs.argmax()]])
        raise table.columns[2].error(
            differs.argmax(), f"differs from the same pair in {earlier}. Keep one."
        )
    return labels.levels, sp.csr_array(lower + sp.tril(lower, -1).T)


def _square(table: Table) -> tuple[pa.Array, sp.csr_array]:
    ids, name = _ids(table.columns[0]), table.positions.name
    header = Column(
        "header",
        pa.array(table.names[1:], ids.type),
        table.positions.take(np.zeros(len(table.columns) - 1, int)),
    )
    order = index_of(ids, identifiers(header))
    if sorted(order) != list(range(len(table.columns) - 1)):
        unpaired = sorted(set(ids.to_pylist()) ^ set(table.names[1:]))
        which = f" (not so {examples(unpaired)})" if unpaired else ""
        raise InputError(
            f"{name} has over three columns, so it must be square, with each id once in its first "
            f"column and once in its header{which}. Otherwise give only the columns id, id and "
            "value."
        )
    matrix, gaps = number_matrix([table.columns[1 + k] for k in order])
    if gaps:  # one triangle
        matrix = np.where(np.isnan(matrix), matrix.T, matrix)
    spread = np.sqrt(np.abs(np.diag(matrix)))
    if len(
        bad := np.argwhere(~(np.abs(matrix - matrix.T) <= _ROUNDING * np.outer(spread, spread)))
    ):
        raise table.columns[1 + order[bad[0, 0]]].error(
            bad[0, 1], "is missing, or differs from its mirror image. Correct it."
        )
    return ids, sp.csr_array((matrix + matrix.T) / 2)
