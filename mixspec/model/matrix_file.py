"""Reading a user's own relationship matrix, or its inverse."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.linalg
import scipy.sparse as sp

from mixspec.covariances.given import Given
from mixspec.errors import InputError, examples
from mixspec.io.cells.labels import encode, identifiers, index_of, is_present
from mixspec.io.cells.numbers import number_matrix, numbers, try_numbers
from mixspec.io.reading.formats import Part
from mixspec.io.table import Column, Table, concatenate, flags, matches
from mixspec.naming import option
from mixspec.runtime.memory import require_memory
from mixspec.runtime.wide import blas_for

_ROUNDING = 1e-6  # between the two triangles, relative to the diagonal
_HEADER_ROWS = 20  # within which a header is sought


@dataclass(frozen=True, eq=False)
class LabelledMatrix:
    name: str
    ids: pa.Array
    relationship: Given


def load_matrix(parts: list[Part], is_inverse: bool) -> LabelledMatrix:
    """From rows of id, id and value, or from a square table with ids along the top and the side."""
    table = concatenate([_without_header(part) for part in parts])
    name = parts[0].origin.name
    if len(table) == 0 or len(table.columns) < 3:
        raise InputError(
            f"{name} is no matrix. Give rows of id, id and value, or a square table with ids."
        )
    ids, matrix = _square(table) if len(table.columns) > 3 else _triplets(table)
    is_positive = matrix.diagonal() > 0
    if not is_positive.all():
        first = ids[int(is_positive.argmin())].as_py()
        raise InputError(f"{name} has no positive diagonal element for {first!r}. Add it.")
    try:
        if not is_inverse:
            matrix = _inverted(matrix, name)
        return LabelledMatrix(name, ids, Given(matrix))
    except np.linalg.LinAlgError:
        raise InputError(
            f"{name} is singular or not positive definite. A genomic matrix needs blending first, "
            "as in 0.95 G + 0.05 A; an inverse must hold no parent groups, and enough digits."
        ) from None


def _inverted(matrix: sp.csr_array, name: str) -> sp.csr_array:
    size = matrix.shape[0]
    remedy = f"Give its sparse inverse with {option('inverse')}."
    require_memory(90.0 * size**2, f"Inverting {name}", remedy)
    with blas_for(size):
        factor = scipy.linalg.cho_factor(matrix.toarray(), overwrite_a=True)
    inverse = scipy.linalg.cho_solve(factor, np.eye(size), overwrite_b=True)
    return sp.csr_array((inverse + inverse.T) / 2)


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
        values = table["value"]
        value_last = sorted(table.columns, key=lambda column: column is values)
        table = replace(table, columns=tuple(value_last))
    return table


def _under_header(table: Table) -> Table:
    top = table.slice(0, min(_HEADER_ROWS, len(table)))
    header = _header_row(top)
    if header < 0:
        return table
    body = table.slice(header + 1, len(table) - header - 1)
    columns = []
    for column, start in zip(body.columns, top.columns, strict=True):
        name = start.text()[header].as_py()
        columns.append(replace(column, name="" if name is None else name))
    return Table(tuple(columns), body.positions)


def _header_row(top: Table) -> int:
    """Or -1 if there is no header."""
    if len(top.columns) > 3:
        return int(is_present(top.columns[-1].text()).argmax())
    # A row with a faulty value is no header: it holds a number, or one id twice.
    first_ids = top.columns[0].text()
    second_ids = top.columns[1].text()
    is_number = [np.isfinite(try_numbers(column)[0]) for column in top.columns]
    is_data = np.any(is_number, axis=0)
    is_data |= flags(pc.equal(first_ids, second_ids)) & ~matches(first_ids, "(?i)^(id|animal)$")
    first_of_data = int(is_data.argmax()) if is_data.any() else len(top)
    return first_of_data - 1


def _ids(column: Column) -> pa.Array:
    ids = identifiers(column)
    if ids.null_count:
        raise column.error(is_present(ids).argmin(), "is no id. Fill it in.")
    return ids


def _triplets(table: Table) -> tuple[pa.Array, sp.csr_array]:
    """Either triangle or both; elements left out are 0."""
    first_ids, second_ids, value_column = table.columns
    labels = encode(pa.concat_arrays([_ids(first_ids), _ids(second_ids)]))
    values = numbers(value_column)
    if np.isnan(values).any():
        row = np.isnan(values).argmax()
        raise value_column.error(row, "is missing. Write 0, or remove the row.")
    size = len(labels.levels)
    low, high = np.sort(labels.codes.reshape(2, -1), axis=0)
    _, first, element = np.unique(high * size + low, return_index=True, return_inverse=True)
    lower = sp.csr_array((values[first], (high[first], low[first])), (size, size))

    spread = np.sqrt(np.abs(lower.diagonal()))
    differs = np.abs(values - values[first][element]) > _ROUNDING * spread[low] * spread[high]
    if differs.any():
        row = differs.argmax()
        earlier = table.positions.describe(first[element[row]])
        raise value_column.error(row, f"differs from the same pair in {earlier}. Keep one.")
    return labels.levels, sp.csr_array(lower + sp.tril(lower, -1).T)


def _square(table: Table) -> tuple[pa.Array, sp.csr_array]:
    ids = _ids(table.columns[0])
    size = len(table.columns) - 1
    positions = table.positions.take(np.zeros(size, int))
    header = Column("header", pa.array(table.names[1:], ids.type), positions)
    order = index_of(ids, identifiers(header))
    if sorted(order) != list(range(size)):
        unpaired = sorted(set(ids.to_pylist()) ^ set(table.names[1:]))
        exceptions = f" (not so {examples(unpaired)})" if unpaired else ""
        raise InputError(
            f"{table.positions.name} has over three columns, so it must be square, with each id "
            f"once in its first column and once in its header{exceptions}. Otherwise give only the "
            "columns id, id and value."
        )
    matrix, gaps = number_matrix([table.columns[1 + k] for k in order])
    if gaps:  # one triangle
        matrix = np.where(np.isnan(matrix), matrix.T, matrix)
    spread = np.sqrt(np.abs(np.diag(matrix)))
    is_mirrored = np.abs(matrix - matrix.T) <= _ROUNDING * np.outer(spread, spread)
    if not is_mirrored.all():
        column, row = np.argwhere(~is_mirrored)[0]
        raise table.columns[1 + order[column]].error(
            row, "is missing, or differs from its mirror image. Correct it."
        )
    return ids, sp.csr_array((matrix + matrix.T) / 2)
