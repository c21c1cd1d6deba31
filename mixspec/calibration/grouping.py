"""Cows, herds and dates that several samples share, which validation should keep whole."""

import re

import numpy as np

from mixspec.errors import InputError, examples
from mixspec.io.labels import encode, keys
from mixspec.io.table import Table

_LABEL = r"(id|no|nr|num|number|name|code)"
_ANIMAL_OR_HERD = re.compile(
    rf"\b(cow|animal|ewe|goat|buffalo|ear ?tag|herd|farm|flock){_LABEL}?\b"
    rf"|^((sample|bottle|vial) ?{_LABEL}?|id)$"
)
_OCCASION = re.compile(rf"\b(htd|(test|sampling|sample) ?(day|date)|date){_LABEL}?\b")
_NOT_A_GROUP = re.compile(r"size|class|birth|calving|count|age|breed|type|weight|mean|yield")
_FEWEST_GROUPS = 3  # to choose the factor count inside each split


def require_grouping_choice(samples: Table) -> None:
    """Samples of one cow, herd or day on both sides of a split flatter a calibration."""
    shared = _shared_groups(samples)
    if not shared:
        return
    advised = max(shared, key=lambda name: _merit(name, shared))
    raise InputError(
        f"{samples.positions.name}: samples share values of {examples(list(shared))}, so a random "
        f"split would overstate the accuracy. Keep such groups whole with --group {advised}, or "
        "ask for a random split with --group none."
    )


def describe_leaks(samples: Table, training: np.ndarray, test: np.ndarray) -> list[str]:
    """A note for each kind of group that these splits × samples masks do not keep whole."""
    notes = []
    for name, groups in _shared_groups(samples).items():
        splits = zip(training, test, strict=True)
        leaked = sum(np.isin(groups[tested], groups[trained]).sum() for trained, tested in splits)
        if leaked:
            notes.append(
                f"{leaked / test.sum():.0%} of the held-out samples share their {name} with a "
                f"training sample, so the accuracy may be lower for a new {name}."
            )
    return notes


def _words(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return re.sub(r"[^a-z]+", " ", spaced.lower()).strip()


def _shared_groups(samples: Table) -> dict[str, np.ndarray]:
    """Each sample's group, for the columns that are named like a grouping and have repeats."""
    shared = {}
    for column in samples.columns:
        words = _words(column.name)
        if _NOT_A_GROUP.search(words):
            continue
        if not (_ANIMAL_OR_HERD.search(words) or _OCCASION.search(words)):
            continue
        labels = encode(keys(column))
        is_known = labels.codes >= 0
        if 1 < len(labels.levels) < is_known.sum():
            alone = len(labels.levels) + np.arange(len(samples))
            shared[column.name] = np.where(is_known, labels.codes, alone)
    return shared


def _merit(name: str, shared: dict[str, np.ndarray]) -> tuple[bool, float, float]:
    """What makes one grouping better than another, in order of importance.

    Dates come last because a cow resembles herself more than she does the others of her day.
    """
    groups = shared[name]
    lasting, passing = 0.0, 0.0
    for other, members in shared.items():
        if _OCCASION.search(_words(other)):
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
