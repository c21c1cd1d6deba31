"""`pedigree`: checks, inbreeding and A⁻¹."""

import pandas as pd
import scipy.sparse as sp

from mixspec.io.cells.labels import Labels
from mixspec.io.options import provenance, saved
from mixspec.io.reading.reader import PathLike, Source
from mixspec.io.store.result import Result
from mixspec.pedigrees.options import PedigreeOptions
from mixspec.pedigrees.problems import problem_table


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


def pedigree(
    pedigree: Source, *, out: PathLike | None = None, settings: PedigreeOptions
) -> CheckedPedigree:
    """Check and order a pedigree, and compute inbreeding and A⁻¹.

    `repair` cuts each loop at the link that breaks birth order. `monoecious` lets one id be both
    a sire and a dam. `groups` forms unknown parent groups.
    """
    CheckedPedigree.check_destination(out)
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
