"""`pedigree`: checks, inbreeding and A⁻¹."""

from collections.abc import Iterator

import pandas as pd
import scipy.sparse as sp

from mixspec.io.cells.labels import Labels
from mixspec.io.options import provenance, saved
from mixspec.io.reading.reader import PathLike, Source
from mixspec.io.store.display import Section, ShownTable
from mixspec.io.store.frames import INTEGER_IDS, were_integers
from mixspec.io.store.result import Result, TableField
from mixspec.pedigrees.options import PedigreeOptions
from mixspec.pedigrees.pedigree import Pedigree
from mixspec.pedigrees.problems import problem_table

_CSR_ARRAYS = ("data", "indices", "indptr")


class CheckedPedigree(Result):
    """A pedigree that has been checked and put in order, with its inbreeding and A⁻¹.

    Ids are integers if they were so in the DataFrame given, and otherwise text.

    Attributes
    ----------
    inbreeding : DataFrame
        Each animal's inbreeding coefficient, with parents before their offspring.
    problems : DataFrame
        Warnings and repairs, each with its animal, file and line.
    ordered : DataFrame
        The pedigree in that order, with added founders, any repairs and any parent groups.
    a_inverse : scipy.sparse.csr_array
        The inverse of the additive relationship matrix, in that order.
    """

    kind = "pedigree"
    usual_files = ("inbreeding.csv", "problems.csv", "ordered.csv")

    inbreeding = TableField("Each animal's inbreeding coefficient, parents first.", ids=["id"])
    problems = TableField("Warnings about the pedigree, and repairs to it.", ids=["id"])
    ordered = TableField("The pedigree with parents first.", ids=["id", "sire", "dam"])

    @property
    def a_inverse(self) -> sp.csr_array:
        """With inbreeding, in the order of the `inbreeding` table."""
        data, indices, starts = (self._arrays[f"a_inverse_{name}"].copy() for name in _CSR_ARRAYS)
        size = len(starts) - 1
        return sp.csr_array((data, indices, starts), shape=(size, size))

    def _sections(self) -> Iterator[Section]:
        facts = dict(self._document["counts"])
        for key in "mean_inbreeding", "max_inbreeding", "log_det_a":
            facts[key] = self._document[key]
        for problem, count in self.stored("problems")["kind"].value_counts().items():
            facts[f"{problem} findings"] = count
        names = [name.replace("_", " ") for name in facts]
        values = [f"{value:,.9g}" for value in facts.values()]
        yield ShownTable(pd.DataFrame({"pedigree": values}, names), row_labels=True)


def pedigree(
    pedigree: Source, *, out: PathLike | None = None, settings: PedigreeOptions
) -> CheckedPedigree:
    """Check and order a pedigree, and compute inbreeding and A⁻¹.

    `repair` cuts each loop at the link that breaks birth order. `monoecious` lets one id be both
    a sire and a dam. `groups` forms unknown parent groups.
    """
    CheckedPedigree.check_destination(out)
    reader = settings.reader()
    checked = settings.read_pedigree(reader, pedigree)
    assert checked is not None
    additive = checked.additive
    ordered = _ordered_table(checked)
    tables = {
        "inbreeding.csv": pd.DataFrame({"id": ordered["id"], "inbreeding": additive.inbreeding}),
        "problems.csv": problem_table(checked.problems),
        "ordered.csv": ordered,
    }
    document = {
        "counts": checked.counts | {"inbred": int((additive.inbreeding > 0).sum())},
        "mean_inbreeding": float(additive.inbreeding.mean()),
        "max_inbreeding": float(additive.inbreeding.max()),
        "log_det_a": additive.logdet,
    }
    if were_integers(checked.ids, checked.id_type):
        document[INTEGER_IDS] = True
    arrays = {f"a_inverse_{name}": getattr(additive.inverse, name) for name in _CSR_ARRAYS}
    result = CheckedPedigree(document | provenance(reader), tables, arrays, _inputs=reader.paths())
    return saved(result, out)


def _ordered_table(pedigree: Pedigree) -> pd.DataFrame:
    ids = pedigree.ids.to_pandas()
    columns = {"id": ids}
    for name, parents in zip(("sire", "dam"), pedigree.additive.parents.T, strict=True):
        columns[name] = ids.array.take(parents, allow_fill=True)
    groups = pedigree.groups
    if groups:
        for name, codes in zip(("sire_group", "dam_group"), groups.of_parents.T, strict=True):
            columns[name] = Labels(codes, groups.names).text().to_pandas()
    return pd.DataFrame(columns)
