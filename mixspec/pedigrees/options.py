"""The options for reading a pedigree."""

from collections.abc import Sequence
from dataclasses import dataclass

from mixspec.errors import InputError
from mixspec.io.options import ReadOptions
from mixspec.io.reading.reader import Reader, Source
from mixspec.pedigrees.groups import Grouping
from mixspec.pedigrees.pedigree import Pedigree, load_pedigree
from mixspec.vocabulary import listed


@dataclass(frozen=True, kw_only=True)
class PedigreeOptions(ReadOptions):
    pedigree_columns: str | Sequence[str | int] | None = None
    repair: bool = False
    monoecious: bool = False
    groups: str | None = None
    group_years: int | None = None
    group_size: int | None = None

    def read_pedigree(self, reader: Reader, source: Source | None) -> Pedigree | None:
        sizes = {"years": self.group_years, "fewest": self.group_size}
        given = {name: size for name, size in sizes.items() if size is not None}
        if (given and self.groups != "year") or (self.groups and source is None):
            raise InputError(
                "--groups needs a pedigree, and --group-years and --group-size need --groups year."
            )
        if source is None:
            return None
        grouping = Grouping(self.groups, **given) if self.groups else None
        chosen = listed(self.pedigree_columns, split=True)
        if chosen and len(chosen) != 3:
            raise InputError("--pedigree-columns takes three names or positions: ID,SIRE,DAM.")
        parts = reader.open(source, "pedigree", headed=False)
        return load_pedigree(parts, self.repair, self.monoecious, grouping, reader.columns, chosen)
