"""The options for reading a pedigree."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from mixspec.errors import InputError
from mixspec.io.options import ReadOptions
from mixspec.io.reading.reader import Reader, Source
from mixspec.naming import option
from mixspec.pedigrees.groups import Grouping
from mixspec.pedigrees.pedigree import Pedigree, load_pedigree
from mixspec.vocabulary import listed


@dataclass(frozen=True, kw_only=True)
class PedigreeOptions(ReadOptions):
    """`mixspec.options.pedigrees` describes each field."""

    pedigree_columns: str | Sequence[str | int] | None = None
    repair: bool = False
    monoecious: bool = False
    groups: str | None = None
    group_years: int | None = None
    group_size: int | None = None

    def read_pedigree(self, reader: Reader, source: Source | None) -> Pedigree | None:
        if source is None:
            return None
        chosen_columns = listed(self.pedigree_columns, split=True)
        if chosen_columns and len(chosen_columns) != 3:
            raise InputError(
                f"{option('pedigree_columns')} takes three names or positions: ID,SIRE,DAM."
            )
        grouping = self._grouping()
        parts = reader.open(source, "pedigree", headed=False)
        return load_pedigree(
            parts, self.repair, self.monoecious, grouping, reader.columns, chosen_columns
        )

    def _grouping(self) -> Grouping | None:
        if not self.groups:
            return None
        grouping = Grouping(self.groups)
        if self.group_years is not None:
            grouping = replace(grouping, years=self.group_years)
        if self.group_size is not None:
            grouping = replace(grouping, fewest=self.group_size)
        return grouping
