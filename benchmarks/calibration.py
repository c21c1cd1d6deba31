"""Calibration methods beside their peers, each on one core."""

import importlib.util
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet

import mixspec
from benchmarks.peers import has_r_package
from benchmarks.timing import mixspec as command
from benchmarks.timing import run_command
from mixspec.calibration.methods.bayes.diagnostics import effective_size
from mixspec.io.store.files import write_batches

_NEW = 50  # spectra to predict
_R_DATA = """
a <- commandArgs(TRUE); read <- function(name) readBin(paste0(a[1], ".", name), "double", 1e8)
y <- read("y"); x <- matrix(read("x"), length(y), byrow = TRUE)
new <- matrix(read("new"), ncol = ncol(x), byrow = TRUE)
timed <- function(code) system.time(code)[["elapsed"]]
"""
_R_PLS = """
library(pls); folds <- split(seq_along(y), seq_along(y) %% 10)
cat(min(sapply(rep(c("kernelpls", "simpls"), 3), function(method)
  timed(plsr(y ~ x, 20, method = method, validation = "CV", segments = folds)))))
"""
_R_LOCAL = """
library(pls); suppressMessages(library(changepoint))
cat(timed({
  pca <- prcomp(x, scale. = TRUE, rank. = 4)
  known <- t(pca$x) / pca$sdev[1:4]; places <- t(predict(pca, new)) / pca$sdev[1:4]
  for (i in seq_len(nrow(new))) {
    d <- colSums((known - places[, i])^2)
    ends <- c(cpts(cpt.mean(sort(d), method = "PELT")), length(d))
    near <- order(d)[seq_len(ends[ends > 20][1])]; xs <- x[near, ]; ys <- y[near]
    fit <- plsr(ys ~ xs, min(20, length(near) - 2), validation = "LOO")
    predict(fit, new[i, , drop = FALSE], ncomp = which.min(fit$validation$PRESS))
  }
}))
"""
# Four chains of Ferragina et al.'s length and thinning
_R_BGLR = """
library(BGLR); z <- scale(x); seen <- scale(new[1:8, ], colMeans(x), apply(x, 2, sd)); total <- 0
for (seed in 1:4) {
  set.seed(seed); at <- paste0(a[1], "-")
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
_READ = """
import sys, pyarrow.csv, pyarrow.parquet
path = sys.argv[1]
text = pyarrow.csv.ReadOptions(block_size=1 << 22, use_threads=False)
if path.endswith("csv"):
    batches = pyarrow.csv.open_csv(path, text)
else:
    file = pyarrow.parquet.ParquetFile(path, pre_buffer=False, buffer_size=int(sys.argv[2]))
    batches = file.iter_batches(8192)
for batch in batches:
    pass
"""


def _data_sets(bench):
    """By name, the stem of the files that hold x, y and some new spectra."""
    study = mixspec.simulate(1500, reference_samples=1000 + _NEW, seed=7)
    table = study.reference.merge(study.spectra).sample(1000 + _NEW, random_state=1)
    sets = {"1,000 × 1,060": (table.iloc[:, -1060:], table["bhb"])}
    if bench.workloads.shared:
        table = pd.read_csv(bench.workloads.shared / "data/milk_ireland/spectra.csv.gz")
        table = table.dropna(subset="pH").sample(frac=1, random_state=1)
        sets["Irish milk"] = table.filter(regex=r"^X\d+$"), table["pH"]
    for k, (name, (x, y)) in enumerate(sets.items()):
        x, stem = np.ascontiguousarray(x, float), bench.workloads.work / f"spectra{k}"
        arrays = {"x": x[_NEW:], "y": y.to_numpy(float)[_NEW:], "new": x[:_NEW]}
        np.savez(stem, **arrays)
        for suffix, array in arrays.items():
            array.tofile(f"{stem}.{suffix}")
        yield name, stem, len(arrays["y"])


def _seconds(*arguments):
    return float(run_command(arguments, one_core=True).output.split()[-1])


def _python(job, stem, *arguments):
    return _seconds(
        sys.executable,
        Path(__file__).with_name("calibration_jobs.py"),
        job,
        f"{stem}.npz",
        *arguments,
    )


def _r(script, stem, *arguments):
    Path(f"{stem}.R").write_text(_R_DATA + script)
    return _seconds("Rscript", f"{stem}.R", stem, *arguments)


def _row(job, seconds, result, ratio, least):
    return job, f"{seconds:.2g}", "", result, f"{least} ×" + " (missed)" * bool(ratio < least)


def _against(job, ours, name, theirs, least):
    return _row(
        job,
        ours,
        f"{theirs / ours:.1f} × faster than {name} ({theirs:.2g} s)",
        theirs / ours,
        least,
    )


def pls(bench):
    for name, stem, count in _data_sets(bench):
        if has_r_package("pls"):
            ours = _python("cross_validation", stem, 10)
            yield _against(f"PLS, ten folds, {name}", ours, "R's pls", _r(_R_PLS, stem), 10)
        if importlib.util.find_spec("ikpls"):
            ours = _python("cross_validation", stem, count)
            yield _against(f"PLS, leave-one-out, {name}", ours, "ikpls", _python("ikpls", stem), 2)


def local(bench):
    for name, stem, _ in _data_sets(bench) if has_r_package("changepoint") else ():
        job = f"Local changepoint, {_NEW} spectra, {name}"
        yield _against(job, _python("local_changepoint", stem), "R", _r(_R_LOCAL, stem), 20)


def samplers(bench):
    for name, stem, _ in _data_sets(bench) if has_r_package("BGLR") else ():
        for method, model, least in (
            ("bayes-rr", "BRR", 30),
            ("bayes-a", "BayesA", 4),
            ("bayes-b", "BayesB", 4),
        ):
            ours, theirs = (
                _python("sampler", stem, method, f"{stem}-draws"),
                _r(_R_BGLR, stem, model),
            )
            with np.load(f"{stem}-draws.npz") as draws:
                mine = [effective_size(draws[key]) / ours for key in draws if key != "deviance"]
            chains = np.array([np.loadtxt(f"{stem}-{seed}") for seed in range(1, 5)])
            ratios = np.array(mine) / [
                effective_size(draws) / theirs for draws in chains.transpose(2, 0, 1)
            ]
            result = (
                f"{ratios.min():.0f} to {ratios.max():,.0f} × BGLR's effective samples a second"
            )
            yield _row(f"`{method}`, {name}", ours, result, ratios.min(), least)


def streaming(bench):
    work, study = bench.workloads.work, mixspec.simulate(7000, seed=7)
    training = {"trait": "bhb", "reference": study.reference, "factors": 10}
    mixspec.calibrate(study.spectra, out=work / "usual", **training)
    mixspec.calibrate(
        study.spectra, region="all", savgol=(9, 2, 1), emsc=2, out=work / "whole", **training
    )
    block = study.spectra[:10_000].set_index("sample").round(6)

    def blocks():
        for start in range(0, 1_000_000, len(block)):
            yield pa.Table.from_pandas(
                block.set_axis(
                    pd.RangeIndex(start, start + len(block), name="sample")
                ).reset_index(),
                preserve_index=False,
            )

    def in_blocks(path):
        write_batches(blocks(), next(blocks()).schema, path)

    def as_pandas_does(path):
        """One row group. Spectra that differ fill the dictionaries as real ones do."""
        gains = np.random.default_rng(7).normal(1, 1e-3, 1_000_000).astype("float32")
        columns = {name: np.resize(block[name], len(gains)) * gains for name in block}
        pyarrow.parquet.write_table(pa.table({"sample": np.arange(len(gains))} | columns), path)

    for form, path, write in (
        ("Parquet", work / "million.parquet", in_blocks),
        ("one Parquet row group", work / "million-whole.parquet", as_pandas_does),
        ("CSV", work / "million.csv", in_blocks),
    ):
        if not path.exists():
            write(path)
        reading = min(
            run_command([sys.executable, "-c", _READ, path, buffer], one_core=True).seconds
            for buffer in (0, 1 << 14) * (1 if form == "CSV" else 2)
        )
        for calibration, steps in (
            ("usual", "535 points"),
            ("whole", "1,060 points, filter and EMSC"),
        ):
            arguments = (
                path,
                "--calibration",
                work / calibration,
                "--out",
                work / f"predicted{path.suffix}",
            )
            run = command("predict", *arguments, repeats=2, one_core=True)
            missed = " (missed)" * (run.seconds > 1.5 * reading or run.gigabytes > 1)
            job = f"`predict`, a million spectra in {form}, {steps}"
            result = f"{run.seconds / reading:.2f} × reading it with pyarrow ({reading:.1f} s)"
            yield job, f"{run.seconds:.1f}", f"{run.gigabytes:.1f}", result, "1.5 ×, 1 GB" + missed
