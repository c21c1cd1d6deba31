"""The values of a formula's variables on chosen rows: class levels or covariates."""

import itertools
from collections.abc import Callable, Collection
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from mixspec.errors import InputError
from mixspec.io.cells.dates import dates, is_date
from mixspec.io.cells.labels import Labels, classes, cross, encode, identifiers
from mixspec.io.cells.missing import MissingCodes
from mixspec.io.cells.numbers import refuse_units, try_numbers
from mixspec.io.table import Column, Table
from mixspec.model.formula import Interaction, Variable
from mixspec.naming import option
from mixspec.pedigrees.unknown import without_unknown


class Variables:
    """Reads each column of a table once."""

    def __init__(
        self,
        table: Table,
        missing: MissingCodes,
        id_columns: set[str],
        parent_columns: Collection[str] = (),
        animals: pa.Array | None = None,
    ) -> None:
        """`animals` are the pedigree's, which are known even if spelt as COW0000000 is."""
        self._animals = animals
        self._parent_columns = parent_columns
        self.table = table
        self._missing = missing
        self._id_columns = id_columns
        self._read: dict[tuple[str, str], Any] = {}

    def _column(self, name: str, reading: str, read: Callable[[Column], Any]) -> Any:
        if (name, reading) not in self._read:
            self._read[name, reading] = read(self.table[name])
        return self._read[name, reading]

    def with_trait(self, name: str, values: np.ndarray) -> Variables:
        """With these values, one for each row of the table, in place of any such column."""
        column = Column(name, pa.array(values), self.table.positions)
        extended = Variables(
            self.table.with_columns([column]),
            self._missing,
            self._id_columns,
            self._parent_columns,
            self._animals,
        )
        extended._read = self._read | {(name, "trait"): values}
        return extended

    def may_hold_codes(self, variable: Variable) -> bool:
        """Codes for missing, that is, which the user has not named."""
        return not self._missing.are_ruled_out(variable.columns()[0])

    def is_class(self, variable: Variable) -> bool:
        if variable.arguments:
            return variable.name in ("C", "cut", "month", "year")
        return bool(self._column(variable.name, "kind", self._holds_text))

    def _holds_text(self, column: Column) -> bool:
        if column.is_categorical:
            return True
        # A numeric column with a few slips must not turn into a class effect unnoticed.
        if pa.types.is_temporal(column.values.type) or pa.types.is_boolean(column.values.type):
            return True
        values, unreadable = try_numbers(column, self._missing.codes(column, False))
        is_text = bool(unreadable.sum() > np.isfinite(values).sum())
        if is_text and column.name.casefold() not in self._id_columns:
            refuse_units(column)
        return is_text

    def levels(self, variables: Interaction, rows: np.ndarray) -> Labels:
        return cross([self._levels(variable, rows) for variable in variables])

    def _levels(self, variable: Variable, rows: np.ndarray) -> Labels:
        if not variable.arguments:
            labels: Labels = self._column(variable.name, "levels", self._classes)
            return labels.take(rows)
        if variable.name == "C":
            return self.levels(variable.arguments, rows)
        if variable.name == "cut":
            inner = variable.arguments[0]
            boundaries = self.in_precision_of(inner, variable.numbers)
            return _cut(self.covariate(inner, rows), variable.numbers, boundaries)
        values = self.covariate(variable, rows)
        return encode(pa.array(values, from_pandas=True).cast(pa.large_string()))

    def _classes(self, column: Column) -> Labels:
        if column.name.casefold() in self._id_columns:
            return encode(without_unknown(identifiers(column), self._animals))
        labels = classes(column, self._missing.codes(column, False))
        holds_parents = column.name.casefold() in self._parent_columns
        if holds_parents and without_unknown(labels.levels).null_count:
            return encode(without_unknown(labels.text(), self._animals))
        return labels

    def dates(self, name: str) -> np.ndarray:
        return np.asarray(self._column(name, "dates", dates))

    def holds_dates(self, name: str) -> bool:
        first = self.table[name].text().drop_null()[:1].to_pylist()
        return bool(first) and is_date(first[0])

    def covariate(self, variable: Variable, rows: np.ndarray, is_trait: bool = False) -> np.ndarray:
        """One number a row, NaN where missing."""
        if not variable.arguments:
            reading = "trait" if is_trait else "covariate"
            values = self._column(
                variable.name, reading, lambda c: self._missing.numbers(c, is_trait)
            )
            return np.asarray(values[rows])
        inner = variable.arguments[0]
        if variable.name == "count":
            codes = self.levels(variable.arguments, rows).codes
            return np.where(codes < 0, np.nan, np.bincount(codes + 1)[codes + 1])
        if variable.name in ("month", "year") and not inner.arguments:
            days = self.dates(inner.name)[rows]
            years, months = np.divmod(days.astype("datetime64[M]").astype(np.int64), 12)
            values = months + 1 if variable.name == "month" else years + 1970
            return np.where(np.isnat(days), np.nan, values)
        if variable.name == "slope":
            return self.covariate(inner, rows, is_trait)
        if variable.name not in ("log", "sqrt"):
            raise InputError(f"In the formula, {variable} is not one number a record.")
        values = self.covariate(inner, rows, is_trait)
        outside = values <= 0 if variable.name == "log" else values < 0
        self._refuse(variable, rows, outside, "has no value there")
        return np.log(values) if variable.name == "log" else np.sqrt(values)

    def in_precision_of(self, variable: Variable, limits: ArrayLike) -> np.ndarray:
        """The limits as the variable's column would hold them: 4.1 is 4.0999999 in float32."""
        exact = np.array(limits, float)
        if variable.arguments:
            return exact
        column_type = self.table[variable.name].values.type
        if not pa.types.is_floating(column_type):
            return exact
        with np.errstate(over="ignore"):  # a limit beyond the type's range is as good as infinite
            return exact.astype(column_type.to_pandas_dtype()).astype(float)

    def covariates(self, variable: Variable, rows: np.ndarray) -> dict[str, np.ndarray]:
        """The columns of a numeric effect, by their labels."""
        if variable.name != "legendre" or not variable.arguments:
            return {"": self.covariate(variable, rows)}
        values = self.covariate(variable.arguments[0], rows)
        low, high = self.limits(variable, rows)
        self._refuse(variable, rows, (values < low) | (values > high), "does not reach that far")
        basis = legendre(values, int(variable.numbers[0]), low, high)
        return {str(k): basis[:, k] for k in range(1, basis.shape[1])}

    def limits(self, curve: Variable, rows: np.ndarray) -> tuple[float, float]:
        """Of a legendre(): as given, or else the range of its values."""
        values = self.covariate(curve.arguments[0], rows)
        known = values[~np.isnan(values)]
        if curve.numbers[1:]:
            low, high = curve.numbers[1:]
            return float(low), float(high)
        return float(known.min(initial=np.inf)), float(known.max(initial=-np.inf))

    def is_missing(self, variable: Variable, rows: np.ndarray, as_class: bool) -> np.ndarray:
        if as_class or self.is_class(variable):
            return self._levels(variable, rows).codes < 0
        first_column, *_ = self.covariates(variable, rows).values()
        return np.asarray(np.isnan(first_column))

    def _refuse(self, variable: Variable, rows: np.ndarray, bad: np.ndarray, why: str) -> None:
        if bad.any():
            raise self.table[variable.columns()[0]].error(
                rows[bad.argmax()],
                f"cannot be used: {variable} {why}. Correct it, or leave such rows out with "
                f"{option('keep')}.",
            )


def legendre(values: np.ndarray, degree: int, low: float, high: float) -> np.ndarray:
    """The normalised polynomials √(k + ½) P_k of degrees 0 and up, as columns."""
    standard = 2 * (values - low) / (high - low) - 1 if high > low else values * 0
    polynomials = np.polynomial.legendre.legvander(standard, degree)
    return np.asarray(polynomials * np.sqrt(np.arange(degree + 1) + 0.5))


def _cut(values: np.ndarray, limits: tuple[float, ...], boundaries: np.ndarray) -> Labels:
    """Intervals include their lower limit, and the last its upper one unless values lie beyond.

    The `limits` name the intervals. The `boundaries` are the same, in the values' precision.
    """
    codes = np.searchsorted(boundaries, values, "right")
    names = [f"[{low:g}, {high:g})" for low, high in itertools.pairwise(limits)]
    if names and not (values > boundaries[-1]).any():
        codes = np.minimum(codes, len(names))
        names[-1] = names[-1].removesuffix(")") + "]"
    levels = pa.array([f"<{limits[0]:g}", *names, f">={limits[-1]:g}"], pa.large_string())
    labels = Labels(np.where(np.isnan(values), -1, codes), levels)
    return labels.take(np.arange(len(values)))  # this drops the intervals that are empty
