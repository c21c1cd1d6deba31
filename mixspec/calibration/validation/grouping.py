"""Cows, herds and dates that several samples share, which validation should keep whole."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa

from mixspec.errors import InputError, examples
from mixspec.io.cells.dates import is_date
from mixspec.io.cells.labels import encode, keys
from mixspec.io.table import Column, Table, matches
from mixspec.naming import option

_LABEL = r"(id|no|nr|num|number|name|code)"
_ANIMAL_OR_HERD = re.compile(
    rf"\b(cow|animal|ewe|goat|buffalo|ear ?tag|herd|farm|flock){_LABEL}?\b"
    rf"|^((sample|bottle|vial) ?{_LABEL}?|id)$"
)
_OCCASION = re.compile(rf"\b(htd|(test|sampling|sample) ?(day|date)|date){_LABEL}?\b")
_NOT_A_GROUP = re.compile(
    r"size|class|birth|calving|count|age|breed|type|weight|mean|yield|^(file|parity)$|\bfold\b"
)
_FEWEST_UNNAMED = 10  # levels; a breed, a parity or a treatment has fewer
_FEWEST_GROUPS = 3  # to choose the factor count inside each split


def require_grouping_choice(samples: Table, trait: np.ndarray) -> None:
    """Samples of one cow, herd or day on both sides of a split flatter a calibration."""
    shared = _shared_groups(samples, trait)
    if not shared:
        return
    advised = max(shared, key=lambda name: _merit(name, shared, samples))
    raise InputError(
        f"{samples.positions.name}: samples share values of {examples(list(shared))}, so a random "
        "split would overstate the accuracy. Keep such groups whole with "
        f"{option('group', advised)}, or ask for a random split with {option('group', 'none')}."
    )


def describe_leaks(
    samples: Table, trait: np.ndarray, training: np.ndarray, test: np.ndarray
) -> list[str]:
    """A note for each kind of group that these splits × samples masks do not keep whole."""
    notes = []
    for name, groups in _shared_groups(samples, trait).items():
        leaked = 0
        for trained, tested in zip(training, test, strict=True):
            leaked += int(np.isin(groups[tested], groups[trained]).sum())
        if leaked:
            notes.append(
                f"{leaked / test.sum():.0%} of the held-out samples share their {name} with a "
                f"training sample, so the accuracy may be lower for a new {name}."
            )
    return notes


def _words(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return re.sub(r"[^a-z]+", " ", spaced.lower()).strip()


def _shared_groups(samples: Table, trait: np.ndarray) -> dict[str, np.ndarray]:
    """Each sample's group, for the columns with repeats whose name or values show a grouping."""
    shared = {}
    for column in samples.columns:
        words = _words(column.name)
        if _NOT_A_GROUP.search(words) or _holds_objects(column):
            continue
        if _ANIMAL_OR_HERD.search(words) or _OCCASION.search(words):
            labels = encode(keys(column))
        elif _holds_dates(column) or _holds_repeated_labels(column):
            labels = encode(column.text())
        else:
            continue
        is_known = labels.codes >= 0
        if 1 < len(labels.levels) < is_known.sum():
            alone = len(labels.levels) + np.arange(len(samples))
            shared[column.name] = np.where(is_known, labels.codes, alone)
    return {name: groups for name, groups in shared.items() if not _is_the_classes(groups, trait)}


def _holds_objects(column: Column) -> bool:
    value_type = column.values.type
    return bool(pa.types.is_nested(value_type) or value_type in (pa.binary(), pa.large_binary()))


def _is_the_classes(groups: np.ndarray, trait: np.ndarray) -> bool:
    """Whether these groups are just the classes that are to be predicted."""
    classes = np.unique(trait)
    pairs = np.unique(np.column_stack([groups, trait]), axis=0)
    are_whole = not (classes % 1).any()
    return are_whole and len(pairs) == len(classes) == len(np.unique(groups))


def _holds_dates(column: Column) -> bool:
    head = replace(column, values=column.values.drop_null()[:20])
    texts = head.text().drop_null().to_pylist()
    return bool(texts) and all(map(is_date, texts))


def _holds_repeated_labels(column: Column) -> bool:
    """Text, or whole numbers that repeat as measurements such as days in milk do not."""
    text = column.text().drop_null()
    levels = text.unique()
    if not _FEWEST_UNNAMED <= len(levels) <= 0.8 * len(text):
        return False
    if not matches(levels, r"^\d{1,18}$").all():
        is_number = matches(levels, r"^[<>+-]? ?[\d.,]+([eE][+-]?\d+)?$")
        return bool(is_number.mean() < 0.5)
    values = text.cast(pa.int64()).to_numpy()
    distinct, counts = np.unique(values, return_counts=True)
    in_runs = (np.diff(values) == 0).sum() > 0.9 * (len(values) - len(distinct))
    equally_often = counts.var() < 0.1 * (counts.mean() - 1)  # by chance, about the mean
    # Measurements that repeat this often leave few gaps between their values.
    gaps = np.diff(distinct)
    far_apart = np.median(gaps) > 5 * np.gcd.reduce(gaps) and np.median(counts) > 1
    return bool(in_runs or equally_often or far_apart)


def _merit(name: str, shared: dict[str, np.ndarray], samples: Table) -> tuple[bool, float, float]:
    """What makes one grouping better than another, in order of importance.

    Dates come last because a cow resembles herself more than she does the others of her day.
    """
    groups = shared[name]
    lasting = 0.0
    passing = 0.0
    for column, members in shared.items():
        if _OCCASION.search(_words(column)) or _holds_dates(samples[column]):
            passing += _share_kept_whole(members, groups)
        else:
            lasting += _share_kept_whole(members, groups)
    return len(np.unique(groups)) >= _FEWEST_GROUPS, lasting, passing


def _share_kept_whole(members: np.ndarray, groups: np.ndarray) -> float:
    """Of the labels that repeat among `members`, the share that lie within one of `groups`."""
    pairs = np.unique(np.column_stack([members, groups]), axis=0)
    groups_spanned = np.bincount(pairs[:, 0])
    repeats = np.bincount(members) > 1
    return float((groups_spanned[repeats] == 1).mean())
