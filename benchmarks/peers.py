"""Adapters that run other programs on the same model. Each is timed as a whole command.

Peers get their inputs ready-made (renumbered, with inbreeding), which is left out of their time.
"""

import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import mixspec
from benchmarks.timing import Run, run_command
from mixspec.io.reading.reader import Reader
from mixspec.pedigrees.pedigree import Pedigree, load_pedigree


class Effect(NamedTuple):
    """A column of numbered levels, a covariate, or a covariate within such levels."""

    levels: str | None = None
    covariate: str | None = None


@dataclass(frozen=True)
class NumberedModel:
    """A model as AIREMLF90 takes it. Levels and animals are numbered from 1."""

    records: pd.DataFrame
    pedigree: Path
    traits: list[str]
    fixed: list[Effect]
    random: list[list[Effect]]  # groups of correlated effects; the last is on the pedigree


@dataclass(frozen=True)
class RepeatabilityModel:
    """A model on columns of `records`, which holds no missing value."""

    records: pd.DataFrame
    pedigree: Path
    traits: list[str]
    classes: list[str]
    covariates: list[str]
    animal: str
    group: str  # of the random contemporary groups

    def numbered_records(self) -> pd.DataFrame:
        records = self.records[[*self.traits, *self.covariates]].copy()
        for name in [*self.classes, self.group]:
            records[name] = pd.factorize(self.records[name], sort=True)[0] + 1
        records["pe"] = pd.factorize(self.records[self.animal])[0] + 1
        records["additive"] = numbered_animals(self.pedigree, self.records[self.animal])
        return records

    def for_airemlf90(self) -> NumberedModel:
        records = self.numbered_records()
        for name in self.classes[1:]:
            records[name] -= 1  # Level 0 has no effect, which gives X full rank.
        fixed = [Effect(levels=name) for name in self.classes]
        fixed += [Effect(covariate=name) for name in self.covariates]
        random = [[Effect(levels=name)] for name in (self.group, "pe", "additive")]
        return NumberedModel(records, self.pedigree, self.traits, fixed, random)


def has_r_package(name: str) -> bool:
    if not shutil.which("Rscript"):
        return False
    loading = subprocess.run(["Rscript", "-e", f"library({name})"], capture_output=True)
    return loading.returncode == 0


def read_pedigree(path: Path) -> Pedigree:
    return load_pedigree(Reader().open(path, "pedigree", headed=False))


def numbered_animals(pedigree: Path, ids: pd.Series) -> np.ndarray:
    """Their places in the ordered pedigree, from 1."""
    ordered_ids = pd.Index(read_pedigree(pedigree).ids.to_pandas())
    return ordered_ids.get_indexer(ids.astype(str)) + 1


def airemlf90(model: NumberedModel, program: str, work: Path) -> tuple[Run, str]:
    """Also returns the program's name with its version."""
    additive = read_pedigree(model.pedigree).additive
    sire, dam = additive.parents.T + 1
    pedigree = pd.DataFrame({"id": np.arange(additive.size) + 1, "sire": sire, "dam": dam})
    pedigree["inbreeding_code"] = np.round(1000 / additive.mendelian_variance).astype(int)
    pedigree.to_csv(work / "ped", sep=" ", header=False, index=False)
    model.records.to_csv(work / "dat", sep=" ", header=False, index=False)
    (work / "par").write_text(_parameter_file(model, animals=additive.size))

    run = run_command([program], cwd=work, stdin="par\n")
    if "Final Estimates" not in run.output:
        raise RuntimeError(f"AIREMLF90 did not finish:\n{run.output[-2000:]}")
    version = re.findall(r"ver\w*\.?\s+([\d.]+)", run.output)[0]
    return run, f"AIREMLF90 {version}"


def _parameter_file(model: NumberedModel, animals: int) -> str:
    effects = list(model.fixed)
    for group in model.random:
        effects += group
    lines: list[object] = ["DATAFILE", "dat"]
    lines += ["NUMBER_OF_TRAITS", len(model.traits)]
    lines += ["NUMBER_OF_EFFECTS", len(effects)]
    lines += ["OBSERVATION(S)", "".join(_position(model, trait) for trait in model.traits)]
    lines += ["WEIGHT(S)", ""]
    lines.append("EFFECTS:")
    lines += [_effect_line(model, effect, animals) for effect in effects]
    lines += ["RANDOM_RESIDUAL VALUES", _starting_matrix(model, share=1 / 2, effects=1)]
    for group in model.random:
        lines += ["RANDOM_GROUP", " ".join(str(effects.index(effect) + 1) for effect in group)]
        if group is model.random[-1]:
            lines += ["RANDOM_TYPE", "add_an_upginb", "FILE", "ped"]
        else:
            lines += ["RANDOM_TYPE", "diagonal", "FILE", ""]
        lines += ["(CO)VARIANCES", _starting_matrix(model, share=1 / 6, effects=len(group))]
    return "".join(f"{line}\n" for line in lines)


def _position(model: NumberedModel, column: str) -> str:
    return f"{model.records.columns.get_loc(column) + 1} "


def _effect_line(model: NumberedModel, effect: Effect, animals: int) -> str:
    """The effect's column for each trait, its count of levels, its type, and any nesting."""

    def for_each_trait(column: str) -> str:
        return _position(model, column) * len(model.traits)

    if effect.levels is None:
        assert effect.covariate is not None
        return f"{for_each_trait(effect.covariate)}1 cov "
    count = animals if effect in model.random[-1] else int(model.records[effect.levels].max())
    if effect.covariate is None:
        return f"{for_each_trait(effect.levels)}{count} cross "
    return f"{for_each_trait(effect.covariate)}{count} cov {for_each_trait(effect.levels)}"


def _starting_matrix(model: NumberedModel, share: float, effects: int) -> str:
    """The effects start slightly correlated, as the program would keep a 0 at 0."""
    of_traits = share * model.records[model.traits].cov().to_numpy()
    matrix = np.kron(0.9 * np.eye(effects) + 0.1, of_traits)
    return "\n".join(" ".join(map(str, row)) for row in matrix)


_GREMLIN = """
suppressMessages({{library(gremlin); library(Matrix)}})
records <- read.csv("records.csv")
entries <- read.csv("ainv.csv")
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


def gremlin(model: RepeatabilityModel, work: Path) -> Run:
    """One trait, given A⁻¹ and its determinant."""
    additive = read_pedigree(model.pedigree).additive
    model.numbered_records().to_csv(work / "records.csv", index=False)
    inverse = additive.inverse.tocoo()
    entries = {"row": inverse.row + 1, "column": inverse.col + 1, "value": inverse.data}
    pd.DataFrame(entries).to_csv(work / "ainv.csv", index=False)
    script = _GREMLIN.format(
        logdet=-additive.logdet,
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
    return run, float(re.findall(r"seconds ([\d.]+)", run.output)[0])


def _run_r(script: str, work: Path) -> Run:
    (work / "script.R").write_text(script)
    return run_command(["Rscript", "script.R"], cwd=work)
