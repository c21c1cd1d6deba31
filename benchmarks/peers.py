"""Adapters that run other programs on the same model. Each is timed as a whole command.

Peers get their inputs ready-made (renumbered, with inbreeding), which is left out of their time.
"""

import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

import mixspec
from benchmarks.timing import Run, run_command
from mixspec.io.cells.labels import index_of
from mixspec.io.reading.reader import Reader
from mixspec.pedigrees.pedigree import load_pedigree


@dataclass(frozen=True)
class PeerModel:
    """A repeatability model on columns of `records`, which holds no missing value."""

    records: pd.DataFrame
    pedigree: Path
    traits: list[str]
    classes: list[str]
    covariates: list[str]
    animal: str
    group: str


def has_r_package(name):
    if not shutil.which("Rscript"):
        return False
    return (
        subprocess.run(["Rscript", "-e", f"library({name})"], capture_output=True).returncode == 0
    )


def _numbered_pedigree(path):
    pedigree = load_pedigree(Reader().open(path, "pedigree", headed=False))
    sire, dam = pedigree.additive.parents.T + 1
    table = pd.DataFrame({"id": np.arange(len(sire)) + 1, "sire": sire, "dam": dam})
    return pedigree, table


def _numbered_records(model):
    records = model.records[[*model.traits, *model.covariates]].copy()
    for name in [*model.classes, model.group]:
        records[name] = pd.factorize(model.records[name], sort=True)[0] + 1

    records["pe"] = pd.factorize(model.records[model.animal])[0] + 1
    records["additive"] = numbered_animals(model.pedigree, model.records[model.animal])
    return records


def airemlf90(model: PeerModel, program: str, work: Path) -> tuple[Run, str]:
    """Also returns the program's version."""
    records = _numbered_records(model)
    for name in model.classes[1:]:
        records[name] -= 1  # level 0 is no effect, which gives X full rank
    fixed = [(name, None) for name in model.classes] + [(None, name) for name in model.covariates]
    random = [[(name, None)] for name in (model.group, "pe", "additive")]
    return run_airemlf90(program, work, model.pedigree, records, model.traits, fixed, random)


def run_airemlf90(program, work, pedigree, records, traits, fixed, random) -> tuple[Run, str]:
    """An effect is a column of numbered levels and a covariate, of which either may be None.
    `random` lists groups of correlated effects; the last is on the pedigree."""
    pedigree, table = _numbered_pedigree(pedigree)
    table["code"] = np.round(1000 / pedigree.additive.mendelian_variance).astype(int)
    table.to_csv(work / "ped", sep=" ", header=False, index=False)
    records.to_csv(work / "dat", sep=" ", header=False, index=False)
    effects, count = [*fixed, *(effect for group in random for effect in group)], len(traits)

    def place(name):
        return f"{records.columns.get_loc(name) + 1} "

    def start(share, size=1):
        matrix = np.kron(0.9 * np.eye(size) + 0.1, share * records[traits].cov().values)
        return "\n".join(" ".join(map(str, row)) for row in matrix)  # a 0 would stay 0

    lines = ["DATAFILE", "dat", "NUMBER_OF_TRAITS", count, "NUMBER_OF_EFFECTS", len(effects)]
    lines += ["OBSERVATION(S)", "".join(map(place, traits)), "WEIGHT(S)", "", "EFFECTS:"]
    for level, covariate in effects:
        size = (
            len(table)
            if (level, covariate) in random[-1]
            else int(records[level].max())
            if level
            else 1
        )
        nested = place(level) * count if level and covariate else ""
        lines.append(
            f"{place(covariate or level) * count}{size} {'cov' if covariate else 'cross'} {nested}"
        )
    lines += ["RANDOM_RESIDUAL VALUES", start(1 / 2)]
    for group in random:
        kind, file = ("add_an_upginb", "ped") if group is random[-1] else ("diagonal", "")
        lines += ["RANDOM_GROUP", " ".join(str(effects.index(effect) + 1) for effect in group)]
        lines += ["RANDOM_TYPE", kind, "FILE", file, "(CO)VARIANCES", start(1 / 6, len(group))]
    (work / "par").write_text("\n".join(map(str, lines)) + "\n")
    run = run_command([program], cwd=work, stdin="par\n")
    if "Final Estimates" not in run.output:
        raise RuntimeError(f"AIREMLF90 did not finish:\n{run.output[-2000:]}")
    return run, re.search(r"ver\w*\.?\s+([\d.]+)", run.output)[1]


def numbered_animals(pedigree: Path, ids) -> np.ndarray:
    return (
        index_of(pa.array(ids.astype(str), pa.large_string()), _numbered_pedigree(pedigree)[0].ids)
        + 1
    )


_GREMLIN = """
suppressMessages({{library(gremlin); library(Matrix)}})
records <- read.csv("records.csv"); entries <- read.csv("ainv.csv")
ainv <- sparseMatrix(entries$row, entries$column, x = entries$value)
dimnames(ainv) <- list(seq_len(nrow(ainv)), NULL)
setMethod("determinant", c("dgCMatrix", "logical"),
          function(x, logarithm, ...) list(modulus = {logdet}))
for (name in c({factors})) records[[name]] <- factor(records[[name]])
records$additive <- factor(records$additive, levels = seq_len(nrow(ainv)))
fit <- gremlin({trait} ~ {fixed}, random = ~ additive + pe + {group},
               ginverse = list(additive = ainv), data = records, v = 0)
print(fit$itMat)
"""


def gremlin(model: PeerModel, work: Path) -> Run:
    """One trait, given A⁻¹ and its determinant."""
    pedigree, _ = _numbered_pedigree(model.pedigree)
    _numbered_records(model).to_csv(work / "records.csv", index=False)
    inverse = pedigree.additive.inverse.tocoo()
    entries = {"row": inverse.row + 1, "column": inverse.col + 1, "value": inverse.data}
    pd.DataFrame(entries).to_csv(work / "ainv.csv", index=False)
    script = _GREMLIN.format(
        logdet=-pedigree.additive.logdet,
        factors=", ".join(f'"{name}"' for name in [*model.classes, model.group, "pe"]),
        trait=model.traits[0],
        fixed=" + ".join([*model.classes, *model.covariates]),
        group=model.group,
    )
    return _run_r(script, work)


_A_INVERSE = {
    "nadiv": "f <- makeAinv(ped[c('id', 'dam', 'sire')])$f",
    # Its getAInv goes through a dense matrix, so the same product is formed sparsely.
    "pedigreemm": "p <- pedigree(ped$sire, ped$dam, ped$id); d <- Dmat(p); f <- inbreeding(p); "
    "inverse <- crossprod(Diagonal(x = d^-0.5) %*% as(p, 'sparseMatrix'))",
}


_PEDIGREE_JOB = """
suppressMessages(library({package}))
ped <- read.csv("pedigree.csv", colClasses = "character", na.strings = "")
cat("seconds", system.time({{ {step} }})[["elapsed"]])
write.csv(data.frame(id = ped$id, inbreeding = f), "inbreeding.csv", row.names = FALSE)
"""


def a_inverse(package: str, pedigree: Path, work: Path) -> tuple[Run, float]:
    """Inbreeding and A⁻¹ from a complete, ordered file. Also returns the seconds of that step."""
    mixspec.pedigree(pedigree).ordered.to_csv(work / "pedigree.csv", index=False)
    run = _run_r(_PEDIGREE_JOB.format(package=package, step=_A_INVERSE[package]), work)
    return run, float(re.search(r"seconds ([\d.]+)", run.output)[1])


def _run_r(script, work):
    (work / "script.R").write_text(script)
    return run_command(["Rscript", "script.R"], cwd=work)
