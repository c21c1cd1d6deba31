"""Whether a run with given components still has the records of the run that they came from."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from mixspec.errors import InputError
from mixspec.evaluation.given import trait_among
from mixspec.evaluation.meaning import meanings_in_table
from mixspec.io.labels import index_of
from mixspec.io.table import Table
from mixspec.model.build import Frame, Model

_MOST = 0.5  # a share of the records
_SAME_VALUE, _FARTHEST = 0.02, 100.0  # in standard deviations


def far_fewer_records(components: Table, frame: Frame, traits: Sequence[str]) -> str | None:
    """In words, if it is so. Records that --keep leaves out were given, and so count."""
    counts = [
        item.meaning.records
        for item in meanings_in_table(components)
        if trait_among(item.effect.trait, traits) and item.meaning.records > 0
    ]
    removed = frame.selection.removed
    given = len(frame.rows) + sum(removed[why] for why in removed if why.startswith("keep "))
    if not counts or given >= _MOST * max(counts):
        return None
    return f"The components are from {max(counts):,.0f} records, and this run has {given:,}."


def records_gone(finding: str) -> InputError:
    return InputError(
        f"{finding} Components hold no records, so the EBVs would rest on this run's alone. Give "
        "the earlier records together with the new ones or, if this is meant, add --other-records."
    )


def require_earlier_records(fitted: pd.DataFrame, frame: Frame, values: np.ndarray) -> None:
    """`fitted` is the earlier fit's table, and `values` has one for each record used now."""
    if "id" not in fitted or frame.genetic != "animal":
        return
    now = frame.random["animal"].codes[0], values
    present = _among(_records(fitted, frame), now)
    if present.mean() < _MOST:
        raise records_gone(
            f"Only {present.sum():,} of the earlier evaluation's {len(present):,} records are "
            "among these, with the same animal and prediction."
        )


def are_later_records(fitted: pd.DataFrame, model: Model) -> bool:
    """Whether the model has new records in the earlier fit's population: neither some of that
    fit's own records, nor another population's."""
    frame = model.frame
    if "id" not in fitted or frame.genetic != "animal":
        return False
    for trait, values in zip(model.traits, model.y.T, strict=True):
        earlier = _records(fitted[fitted["trait"] == trait], frame)
        if len(earlier[0]) and (earlier[0] >= 0).mean() > _MOST:
            known = ~np.isnan(values)
            now = frame.random["animal"].codes[0][known], values[known]
            if _among(now, earlier).mean() < _MOST:
                return True
    return False


Records = tuple[np.ndarray, np.ndarray]  # animals and values


def _records(fitted: pd.DataFrame, frame: Frame) -> Records:
    ids = pa.array(fitted["id"], pa.large_string(), from_pandas=True)
    return index_of(ids, frame.random["animal"].levels), fitted["observed"].to_numpy()


def _among(wanted: Records, others: Records) -> np.ndarray:
    """Which records have a like one there: of the same animal and, but for rounding, value."""
    mean = others[1].mean()
    spread = others[1].std() or 1

    def on_one_line(animals: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Each animal has a stretch of it, for its standardised values."""
        standardised = ((values - mean) / spread).clip(-_FARTHEST, _FARTHEST)
        return np.asarray(animals * 4.0 * _FARTHEST + standardised)

    places = np.sort(on_one_line(*others))
    targets = on_one_line(*wanted)
    first = np.searchsorted(places, targets - _SAME_VALUE)
    return np.asarray(np.searchsorted(places, targets + _SAME_VALUE) > first)
