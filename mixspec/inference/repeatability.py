"""Which random effects belong to the animal, and so make its records alike."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from mixspec.model.formula import RandomTerm, label
from mixspec.model.specification import parent_side


class Source(NamedTuple):
    """A random effect on one trait."""

    term: RandomTerm
    codes: np.ndarray  # each record's level, or -1

    @property
    def is_of_parent(self) -> bool:
        return parent_side(label(self.term.variables)) is not None


def lasting_effects[Key](sources: Mapping[Key, Source]) -> list[Key]:
    """Those in the repeatability: the animal's own, and those of its parents.

    There are none unless the animal has a permanent environment. A herd is not the animal's own,
    even if she never leaves it.
    """
    animal = _animal(list(sources.values()))
    if animal is None:
        return []
    environmental = [source for source in sources.values() if not source.term.is_genetic]
    if not any(_same_levels(source, animal) for source in environmental):
        return []
    relatives = {
        source.term.variables
        for source in sources.values()
        if source.term.is_genetic and _mostly_stays(source, animal)
    }

    def lasts(source: Source) -> bool:
        if source.term.variables in relatives or _same_levels(source, animal):
            return True
        return (source.term.kind == "pe" or source.is_of_parent) and _stays(source, animal)

    return [key for key, source in sources.items() if lasts(source)]


def surrounding_effects[Key](sources: Mapping[Key, Source], lasting: list[Key]) -> list[Key]:
    """Those outside the `lasting` ones in which every animal keeps one level, as in a herd."""
    animal = _animal(list(sources.values()))
    if animal is None or not lasting:
        return []
    return [key for key, source in sources.items() if key not in lasting and _stays(source, animal)]


def _animal(sources: list[Source]) -> Source | None:
    """An effect whose levels are the animals that have the records."""
    by_kind = {source.term.kind: source for source in reversed(sources)}
    if "animal" in by_kind:
        return by_kind["animal"]
    candidates = [source for source in sources if source.term.kind == "pe"]
    if all(source.is_of_parent for source in candidates) and "sire" in by_kind:
        candidates += [source for source in sources if _are_daughters(source, by_kind["sire"])]
    # Of a cow, her dam and her lactations, the cow has the fewest levels that are not a parent's.
    return min(candidates, key=_parents_last_and_fewest_levels_first, default=None)


def _parents_last_and_fewest_levels_first(source: Source) -> tuple[bool, int]:
    return source.is_of_parent, len(np.unique(source.codes))


def _are_daughters(source: Source, sire: Source) -> bool:
    """As with (1 | cow) in a sire model."""
    is_plain = source.term.kind == "independent" and len(source.term.variables) == 1
    is_nested = _stays(sire, source) and not _stays(source, sire)
    return is_plain and is_nested and not source.is_of_parent


def _changes(source: Source, animal: Source) -> int:
    """The records whose level differs from that of one record of the same animal."""
    known = animal.codes >= 0
    animals = animal.codes[known]
    levels = source.codes[known]
    level_of = np.zeros(animal.codes.max() + 1, levels.dtype)
    level_of[animals] = levels
    return int((level_of[animals] != levels).sum())


def _stays(source: Source, animal: Source) -> bool:
    return not _changes(source, animal)


def _same_levels(source: Source, animal: Source) -> bool:
    return _stays(source, animal) and _stays(animal, source)


def _mostly_stays(source: Source, animal: Source) -> bool:
    """A cow keeps her sire, but for slips in the records. She does not keep her service sire."""
    counts = np.bincount(animal.codes[animal.codes >= 0])
    repeats = counts.sum() - np.count_nonzero(counts)
    return bool(_changes(source, animal) <= repeats / 10)
