"""`pedigree`: checks, inbreeding and A⁻¹."""

import pandas as pd
import scipy.sparse as sp

from mixspec.api.options import ReadOptions, provenance, saved
from mixspec.io.origin import DateOrder
from mixspec.io.read import PathLike, Source
from mixspec.io.result import Result
from mixspec.relationship.pedigree import load_pedigree
from mixspec.relationship.problems import problem_table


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
    pedigree: Source,
    *,
    repair: bool = False,
    monoecious: bool = False,
    dates: DateOrder | None = None,
    out: PathLike | None = None,
) -> CheckedPedigree:
    """Check and order a pedigree, and compute inbreeding and A⁻¹.

    `repair` cuts each loop at the link that breaks birth order. `monoecious` lets one id be both
    a sire and a dam.
    """
    CheckedPedigree.check_destination(out)
    reader = ReadOptions(dates=dates).reader()
    checked = load_pedigree(reader.open(pedigree, "pedigree", headed=False), repair, monoecious)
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
    return saved(
        CheckedPedigree(document | provenance(reader), files, arrays, {}, reader.paths()), out
    )
