"""Which of a fit's labels were integers in the user's DataFrames, and so go back as such."""

from typing import Any

from mixspec.inference.fit import INTEGER_LEVELS
from mixspec.io.origin import FrameType
from mixspec.io.store.frames import INTEGER_IDS, were_integers
from mixspec.model.build import Frame
from mixspec.model.effects import RandomEffects
from mixspec.model.formula import label
from mixspec.model.specification import parent_side


def integer_labels(frame: Frame) -> dict[str, Any]:
    """Entries for the fit's document. A fit of files has none."""
    terms = [name for name, term in frame.random.items() if _has_integer_levels(frame, term)]
    entries: dict[str, Any] = {}
    if terms:
        entries[INTEGER_LEVELS] = terms
    if frame.genetic in terms:
        entries[INTEGER_IDS] = True
    return entries


def _has_integer_levels(frame: Frame, term: RandomEffects) -> bool:
    """All terms of animals follow the pedigree if it is a DataFrame, and otherwise the records."""
    if frame.genetic is None or not _is_of_animals(term, frame.random[frame.genetic]):
        return were_integers(term.levels, _column_type(frame, term))
    in_pedigree = frame.pedigree.id_type if frame.pedigree else None
    in_records = _column_type(frame, frame.random[frame.genetic])
    return were_integers(term.levels, in_pedigree, in_records)


def _is_of_animals(term: RandomEffects, genetic: RandomEffects) -> bool:
    written = term.paths[0].term
    if written.is_genetic or parent_side(label(written.variables)) is not None:
        return True
    return any(path.term.variables == written.variables for path in genetic.paths)


def _column_type(frame: Frame, term: RandomEffects) -> FrameType | None:
    """Interactions and functions of columns have levels of text."""
    variable, *crossed_with = term.paths[0].term.variables
    if crossed_with or variable.arguments:
        return "text"
    return frame.variables.table[variable.name].frame_type
