"""Steps that are timed inside one process: `genetic_steps.py STEP ARGUMENT...`.

Each prints its seconds last.
"""

import json
import sys
import time
import timeit

import numpy as np
import pandas as pd

import mixspec
from mixspec.covariances.additive import Additive
from mixspec.io.reading.reader import Reader
from mixspec.pedigrees.pedigree import load_pedigree


def read_and_write(records: str, pedigree: str, fit_folder: str) -> float:
    """All that a fit does with files."""
    fit = mixspec.Fit.load(fit_folder)
    reader = Reader()
    start = time.perf_counter()
    reader.read(records, "records")
    load_pedigree(reader.open(pedigree, "pedigree", headed=False))
    reader.checksums()
    fit.save(fit_folder)
    return time.perf_counter() - start


def fit_in_memory(records: str, pedigree: str, model: str) -> float:
    tables = [pd.read_csv(path) for path in (records, pedigree)]
    return min(timeit.repeat(lambda: mixspec.fit(*tables, model=model), number=1, repeat=2))


def fit_once(records: str, pedigree: str, model: str) -> float:
    tables = [pd.read_csv(path) for path in (records, pedigree)]
    return timeit.timeit(lambda: mixspec.fit(*tables, model=model), number=1)


def a_inverse(pedigree: str) -> float:
    parents = load_pedigree(Reader().open(pedigree, "pedigree", headed=False)).additive.parents
    return min(timeit.repeat(lambda: Additive.from_parents(parents).inverse, number=1, repeat=3))


def last_call(calls: str) -> float:
    """`calls` is JSON for a list of a function's name, its arguments and its options."""
    for function, arguments, options in json.loads(calls):
        start = time.perf_counter()
        getattr(mixspec, function)(*arguments, **options)
    return time.perf_counter() - start


def fit_single_points(study: str, scan_folder: str, model: str, count: str) -> float:
    """The mean seconds of exact fits to some points. Prints the scan's worst error, in SEs."""
    records = pd.read_csv(f"{study}/records.csv")
    pedigree = pd.read_csv(f"{study}/pedigree.csv")
    spectra = pd.read_parquet(f"{study}/spectra.parquet").drop(columns="sample")
    ratios = mixspec.Scan.load(scan_folder).heritability["ratio"]
    scanned = ratios.to_numpy().reshape(spectra.shape[1], -1)
    errors = []
    start = time.perf_counter()
    for point in np.linspace(30, 750, int(count)).astype(int):
        fit = mixspec.fit(records.assign(y=spectra.iloc[:, point]), pedigree, model=f"y {model}")
        exact = fit.parameters.query("parameter == 'ratio'")
        errors.append(((scanned[point] - exact["estimate"]) / exact["se"]).abs().max())
    seconds = time.perf_counter() - start
    print(np.nanmax(errors))  # A ratio at zero has no standard error.
    return seconds / int(count)


if __name__ == "__main__":
    step, *step_arguments = sys.argv[1:]
    print(globals()[step](*step_arguments))
