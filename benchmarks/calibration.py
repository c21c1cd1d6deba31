"""Calibration methods beside their peers, each on one core."""

import importlib.util
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import mixspec
from benchmarks.bench import Bench, Row, target
from benchmarks.peers import has_r_package
from benchmarks.timing import run_command, run_script, self_timed
from mixspec.calibration.methods.bayes.diagnostics import effective_size

_NEW = 50  # spectra to predict
_R_DATA = """
a <- commandArgs(TRUE)
read <- function(name) readBin(paste0(a[1], ".", name), "double", 1e8)
y <- read("y")
x <- matrix(read("x"), length(y), byrow = TRUE)
new <- matrix(read("new"), ncol = ncol(x), byrow = TRUE)
timed <- function(code) system.time(code)[["elapsed"]]
"""
_R_PLS = """
library(pls)
folds <- split(seq_along(y), seq_along(y) %% 10)
cat(min(sapply(rep(c("kernelpls", "simpls"), 3), function(method)
  timed(plsr(y ~ x, 20, method = method, validation = "CV", segments = folds)))))
"""
_R_LOCAL = """
library(pls)
suppressMessages(library(changepoint))
cat(timed({
  pca <- prcomp(x, scale. = TRUE, rank. = 4)
  known <- t(pca$x) / pca$sdev[1:4]
  places <- t(predict(pca, new)) / pca$sdev[1:4]
  for (i in seq_len(nrow(new))) {
    d <- colSums((known - places[, i])^2)
    ends <- c(cpts(cpt.mean(sort(d), method = "PELT")), length(d))
    near <- order(d)[seq_len(ends[ends > 20][1])]
    xs <- x[near, ]
    ys <- y[near]
    fit <- plsr(ys ~ xs, min(20, length(near) - 2), validation = "LOO")
    predict(fit, new[i, , drop = FALSE], ncomp = which.min(fit$validation$PRESS))
  }
}))
"""
# Four chains of Ferragina et al.'s length and thinning
_R_BGLR = """
library(BGLR)
z <- scale(x)
seen <- scale(new[1:8, ], colMeans(x), apply(x, 2, sd))
total <- 0
for (seed in 1:4) {
  set.seed(seed)
  at <- paste0(a[1], "-")
  total <- total + timed(BGLR(y, ETA = list(list(X = z, model = a[2], saveEffects = TRUE)),
    nIter = 40000, burnIn = 10000, thin = 5, verbose = FALSE, saveAt = at))
  kept <- function(name, ...) tail(read.table(paste0(at, name, ".dat"), ...), 6000)
  scale <- switch(a[2], BRR = kept("ETA_1_varB"), BayesA = kept("ETA_1_ScaleBayesA"),
    BayesB = kept("ETA_1_parBayesB", header = TRUE)[2:1])
  draws <- cbind(kept("varE"), scale,
    readBinMat(paste0(at, "ETA_1_b.bin")) %*% t(seen) + kept("mu")[[1]])
  write.table(draws, paste0(at, seed), row.names = FALSE, col.names = FALSE)
}
cat(total)
"""


class DataSet(NamedTuple):
    name: str
    stem: Path  # of the files that hold x, y and some new spectra, for Python and for R
    samples: int

    def seconds_in_python(self, step: str, *arguments: object) -> float:
        data = f"{self.stem}.npz"
        run = run_script("calibration_steps.py", step, data, *arguments, one_core=True)
        return self_timed(run).seconds

    def seconds_in_r(self, script: str, *arguments: object) -> float:
        path = Path(f"{self.stem}.R")
        path.write_text(_R_DATA + script)
        run = run_command(["Rscript", path, self.stem, *arguments], one_core=True)
        return self_timed(run).seconds


def data_sets(bench: Bench) -> Iterator[DataSet]:
    study = mixspec.simulate(1500, reference_samples=1000 + _NEW, seed=7)
    table = study.reference.merge(study.spectra).sample(1000 + _NEW, random_state=1)
    yield _saved("1,000 × 1,060", bench.work / "spectra0", table.iloc[:, -1060:], table["bhb"])
    if bench.workloads.shared:
        table = pd.read_csv(bench.workloads.shared / "data/milk_ireland/spectra.csv.gz")
        table = table.dropna(subset="pH").sample(frac=1, random_state=1)
        spectra = table.filter(regex=r"^X\d+$")
        yield _saved("Irish milk", bench.work / "spectra1", spectra, table["pH"])


def _saved(name: str, stem: Path, spectra: pd.DataFrame, trait: pd.Series) -> DataSet:
    x = np.ascontiguousarray(spectra, float)
    arrays = {"x": x[_NEW:], "y": trait.to_numpy(float)[_NEW:], "new": x[:_NEW]}
    np.savez(stem, **arrays)
    for suffix, array in arrays.items():
        array.tofile(f"{stem}.{suffix}")
    return DataSet(name, stem, samples=len(x) - _NEW)


def _beside_peer(job: str, ours: float, peer: str, theirs: float, least_ratio: int) -> Row:
    """For steps that are timed within their process, and so have no peak memory of their own."""
    ratio = theirs / ours
    result = f"{ratio:.1f} × faster than {peer} ({theirs:.2g} s)"
    return Row(job, f"{ours:.2g}", "", result, target(f"{least_ratio} ×", ratio < least_ratio))


def pls(bench: Bench) -> Iterator[Row]:
    for data in data_sets(bench):
        if has_r_package("pls"):
            ours = data.seconds_in_python("cross_validation", 10)
            theirs = data.seconds_in_r(_R_PLS)
            job = f"PLS, ten folds, {data.name}"
            yield _beside_peer(job, ours, "R's pls", theirs, least_ratio=10)
        if importlib.util.find_spec("ikpls"):
            ours = data.seconds_in_python("cross_validation", data.samples)
            theirs = data.seconds_in_python("ikpls")
            job = f"PLS, leave-one-out, {data.name}"
            yield _beside_peer(job, ours, "ikpls", theirs, least_ratio=2)


def local(bench: Bench) -> Iterator[Row]:
    if not has_r_package("changepoint"):
        return
    for data in data_sets(bench):
        ours = data.seconds_in_python("local_changepoint")
        theirs = data.seconds_in_r(_R_LOCAL)
        job = f"Local changepoint, {_NEW} spectra, {data.name}"
        yield _beside_peer(job, ours, "R", theirs, least_ratio=20)


def samplers(bench: Bench) -> Iterator[Row]:
    if not has_r_package("BGLR"):
        return
    for data in data_sets(bench):
        yield _beside_bglr(data, "bayes-rr", "BRR", least_ratio=30)
        yield _beside_bglr(data, "bayes-a", "BayesA", least_ratio=4)
        yield _beside_bglr(data, "bayes-b", "BayesB", least_ratio=4)


def _beside_bglr(data: DataSet, method: str, bglr_model: str, least_ratio: int) -> Row:
    """Effective samples a second, for the variances and for eight predictions."""
    our_seconds = data.seconds_in_python("sampler", method, f"{data.stem}-draws")
    with np.load(f"{data.stem}-draws.npz") as draws:
        our_sizes = np.array([effective_size(draws[name]) for name in draws if name != "deviance"])
    their_seconds = data.seconds_in_r(_R_BGLR, bglr_model)
    chains = np.array([np.loadtxt(f"{data.stem}-{seed}") for seed in range(1, 5)])
    their_sizes = np.array([effective_size(quantity) for quantity in chains.transpose(2, 0, 1)])

    ratios = (our_sizes / our_seconds) / (their_sizes / their_seconds)
    return Row(
        job=f"`{method}`, {data.name}",
        seconds=f"{our_seconds:.2g}",
        gigabytes="",
        result=f"{ratios.min():.0f} to {ratios.max():,.0f} × BGLR's effective samples a second",
        target=target(f"{least_ratio} ×", ratios.min() < least_ratio),
    )
