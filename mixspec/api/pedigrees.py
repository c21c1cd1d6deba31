"""`pedigree`: checks, inbreeding and A⁻¹."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
import scipy.sparse as sp

from mixspec.api.options import ReadOptions, provenance, saved
from mixspec.errors import InputError
from mixspec.io.labels import Labels
from mixspec.io.read import PathLike, Reader, Source
from mixspec.io.result import Result
from mixspec.relationship.groups import Grouping
from mixspec.relationship.pedigree import Pedigree, load_pedigree
from mixspec.relationship.problems import problem_table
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


class CheckedPedigree(Result):
    """Tables: inbreeding, problems and ordered (parents first, with any repairs)."""

    kind = "pedigree"
    usual_files = ("inbreeding.csv", "problems.csv", "ordered.csv")

    @property
    def a_inverse(self) -> sp.csr_array:
        """With inbreeding, in the order of the `inbreeding` table."""
        arrays = tuple(
            self._arrays[f"a_inverse_{name}"].copy() for name in ("data", "indices", "indptr")
        )
        return sp.csr_array(arrays, shape=(len(arrays[2]) - 1,) * 2)

    def __repr__(self) -> str:
        info = self._document
        facts = info["counts"] | {
            key: info[key] for key in ("mean_inbreeding", "max_inbreeding", "log_det_a")
        }
        facts |= {
            f"{kind} findings": count
            for kind, count in self.problems["kind"].value_counts().items()
        }
        return "\n".join(
            f"{name.replace('_', ' '):<22}{value:>14,.9g}" for name, value in facts.items()
        )


def pedigree(pedigree: Source, *, out: PathLike | None = None, **options: Any) -> CheckedPedigree:
    """Check and order a pedigree, and compute inbreeding and A⁻¹.

    `repair` cuts each loop at the link that breaks birth order. `monoecious` lets one id be both
    a sire and a dam. `groups` forms unknown parent groups.
    """
    CheckedPedigree.check_destination(out)
    settings = PedigreeOptions(**options)
    checked = settings.read_pedigree(reader := settings.reader(), pedigree)
    assert checked is not None
    additive, ids = checked.additive, checked.ids.to_pandas()
    sire, dam = (ids.array.take(side, allow_fill=True) for side in additive.parents.T)
    tables = (
        pd.DataFrame({"id": ids, "inbreeding": additive.inbreeding}),
        problem_table(checked.problems),
        pd.DataFrame({"id": ids, "sire": sire, "dam": dam}),
    )
    document = {
        "counts": checked.counts | {"inbred": int((additive.inbreeding > 0).sum())},
        "mean_inbreeding": float(additive.inbreeding.mean()),
        "max_inbreeding": float(additive.inbreeding.max()),
        "log_det_a": additive.logdet,
    }
    arrays = {
        f"a_inverse_{name}": getattr(additive.inverse, name)
        for name in ("data", "indices", "indptr")
    }
    files = dict(zip(CheckedPedigree.usual_files, tables, strict=True))
    if checked.groups:
        for side, codes in zip(
            ("sire_group", "dam_group"), checked.groups.of_parents.T, strict=True
        ):
            files["ordered.csv"][side] = Labels(codes, checked.groups.names).text().to_pandas()
    return saved(
        CheckedPedigree(document | provenance(reader), files, arrays, {}, reader.paths()), out
    )
