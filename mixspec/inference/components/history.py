"""Whether a run with given components still has the records of the run that they came from."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from mixspec.errors import InputError
from mixspec.inference.components.meaning import meanings_in_table
from mixspec.inference.components.table import trait_among
from mixspec.io.cells.labels import index_of
from mixspec.io.table import Table
from mixspec.model.build import Frame, Model
from mixspec.naming import option

_MOST = 0.5  # a share of the records
_FEW_GONE = 0.1  # of the earlier records, as corrections or a month of a rolling year take
_MOST_ROLLED = 0.25  # as a year of a window of four does, which new records then replace
_REPLACED = 0.8  # new records for each one that is gone
_SAME_VALUE = 0.02  # standard deviations, within which two values are one
_FARTHEST = 100.0  # standard deviations from the mean, at which values are clipped


class _Records(NamedTuple):
    animals: np.ndarray
    values: np.ndarray

    def take(self, chosen: np.ndarray) -> _Records:
        return _Records(self.animals[chosen], self.values[chosen])


def far_fewer_records(components: Table, frame: Frame, traits: Sequence[str]) -> str | None:
    """In words, if it is so. Records that a condition leaves out were given, and so count."""
    counts = [
        item.meaning.records
        for item in meanings_in_table(components)
        if trait_among(item.effect.trait, traits) and item.meaning.records > 0
    ]
    removed = frame.selection.removed
    by_conditions = sum(count for why, count in removed.items() if why.startswith("keep "))
    supplied = len(frame.rows) + by_conditions
    if not counts or supplied >= _MOST * max(counts):
        return None
    return f"The components are from {max(counts):,.0f} records, and this run has {supplied:,}."


def records_gone(finding: str) -> InputError:
    return InputError(
        f"{finding} Components hold no records, so the EBVs would rest on this run's alone. Give "
        "the earlier records together with the new ones or, if this is meant, add "
        f"{option('other_records', True)}."
    )


class Turnover(NamedTuple):
    """Counts of records since an earlier fit. Each is known by its animal and value."""

    earlier: int
    unused: int  # of the earlier ones
    absent: int  # of those, the ones that no edit explains: the input lacks them
    new: int

    @property
    def is_excessive(self) -> bool:
        """Beyond what a rolling window drops."""
        is_replaced = self.new >= _REPLACED * self.absent
        return self.absent > (_MOST_ROLLED if is_replaced else _FEW_GONE) * self.earlier

    @property
    def is_update(self) -> bool:
        """New records beside earlier ones, of which there are more than agree by chance."""
        return self.new > 0 and self.earlier - self.absent > _FEW_GONE * self.earlier

    def __str__(self) -> str:
        return (
            f"{self.unused:,} of the earlier run's {self.earlier:,} records "
            f"({self.unused / self.earlier:.1%}) are gone: {self.absent:,} are not in the input "
            f"with the same animal and value, and edits leave out {self.unused - self.absent:,}. "
            f"{self.new:,} records are new."
        )


def turnover(fitted: pd.DataFrame, frame: Frame, values: np.ndarray) -> Turnover | None:
    """`fitted` is the earlier fit's table of one trait, and `values` has one for each input row."""
    if "id" not in fitted or fitted.empty or frame.genetic != "animal":
        return None
    term = frame.random["animal"].paths[0].term
    animals = frame.variables.levels(term.variables, np.arange(len(values)))
    earlier = _fitted_records(fitted, animals.levels)
    supplied = _Records(animals.codes, values)
    known = (animals.codes >= 0) & ~np.isnan(values)
    used = supplied.take(frame.rows[known[frame.rows]])
    is_unused = ~_among(earlier, used)
    absent = 0
    if is_unused.any():
        is_absent = ~_among(earlier.take(is_unused), supplied.take(known))
        absent = int(is_absent.sum())
    is_new = ~_among(used, earlier)
    return Turnover(
        earlier=len(fitted), unused=int(is_unused.sum()), absent=absent, new=int(is_new.sum())
    )


def are_later_records(fitted: pd.DataFrame, model: Model) -> bool:
    """Whether the model has new records in the earlier fit's population: neither some of that
    fit's own records, nor another population's."""
    frame = model.frame
    if "id" not in fitted or frame.genetic != "animal":
        return False
    animals = frame.random["animal"]
    for trait, values in zip(model.traits, model.y.T, strict=True):
        earlier = _fitted_records(fitted[fitted["trait"] == trait], animals.levels)
        is_in_pedigree = earlier.animals >= 0
        if len(is_in_pedigree) and is_in_pedigree.mean() > _MOST:
            now = _Records(animals.codes[0], values).take(~np.isnan(values))
            if _among(now, earlier).mean() < _MOST:
                return True
    return False


def _fitted_records(fitted: pd.DataFrame, levels: pa.Array) -> _Records:
    ids = pa.array(fitted["id"], pa.large_string(), from_pandas=True)
    return _Records(index_of(ids, levels), fitted["observed"].to_numpy())


def _among(wanted: _Records, others: _Records) -> np.ndarray:
    """Which records have a like one there: of the same animal and, but for rounding, value."""
    mean = others.values.mean()
    spread = others.values.std()
    if spread == 0:
        spread = 1

    def on_one_line(animals: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Each animal has a stretch of it, for its standardised values."""
        standardised = ((values - mean) / spread).clip(-_FARTHEST, _FARTHEST)
        return np.asarray(animals * 4.0 * _FARTHEST + standardised)

    places = np.sort(on_one_line(*others))
    targets = on_one_line(*wanted)
    first = np.searchsorted(places, targets - _SAME_VALUE)
    return np.asarray(np.searchsorted(places, targets + _SAME_VALUE) > first)
