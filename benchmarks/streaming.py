"""`predict` on a million spectra, beside only reading them."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet

import mixspec
from benchmarks.bench import Bench, Row, row_of, target
from benchmarks.timing import quickest, run_mixspec, run_script
from mixspec.io.store.files import write_batches

SPECTRA = 1_000_000
_BLOCK_ROWS = 10_000


def streaming(bench: Bench) -> Iterator[Row]:
    work = bench.work
    study = mixspec.simulate(7000, seed=7)
    calibrate = partial(
        mixspec.calibrate, study.spectra, trait="bhb", reference=study.reference, factors=10
    )
    calibrate(out=work / "usual")
    calibrate(out=work / "whole", region="all", savgol=(9, 2, 1), emsc=2)
    calibrations = {"535 points": work / "usual", "1,060 points, filter and EMSC": work / "whole"}
    block = study.spectra[:_BLOCK_ROWS].set_index("sample").round(6)

    for form, path, write in (
        ("Parquet", work / "million.parquet", _write_in_blocks),
        ("one Parquet row group", work / "million-whole.parquet", _write_one_row_group),
        ("CSV", work / "million.csv", _write_in_blocks),
    ):
        if not path.exists():
            write(block, path)
        reading = _seconds_to_read(path)
        out = work / f"predicted{path.suffix}"
        for steps, calibration in calibrations.items():
            arguments = [path, "--calibration", calibration, "--out", out]
            run = run_mixspec("predict", *arguments, repeats=2, one_core=True)
            ratio = run.seconds / reading
            job = f"`predict`, a million spectra in {form}, {steps}"
            result = f"{ratio:.2f} × reading it with pyarrow ({reading:.1f} s)"
            yield row_of(job, run, result, target("1.5 ×, 1 GB", ratio > 1.5 or run.gigabytes > 1))


def _seconds_to_read(path: Path) -> float:
    """The best of a few runs, with and without a buffer."""
    buffer_sizes = [0, 1 << 14]
    if path.suffix == ".parquet":
        buffer_sizes *= 2
    runs = [run_script("only_read.py", path, size, one_core=True) for size in buffer_sizes]
    return quickest(runs).seconds


def _write_in_blocks(block: pd.DataFrame, path: Path) -> None:
    """Copies of the block, with new sample numbers."""

    def numbered_from(start: int) -> pa.Table:
        samples = pd.RangeIndex(start, start + len(block), name="sample")
        return pa.Table.from_pandas(block.set_axis(samples).reset_index(), preserve_index=False)

    copies = map(numbered_from, range(0, SPECTRA, len(block)))
    write_batches(copies, numbered_from(0).schema, path)


def _write_one_row_group(block: pd.DataFrame, path: Path) -> None:
    """As pandas does. Random gains make the spectra fill the dictionaries as real ones do."""
    gains = np.random.default_rng(7).normal(1, 1e-3, SPECTRA).astype("float32")
    columns = {name: np.resize(block[name], SPECTRA) * gains for name in block}
    pyarrow.parquet.write_table(pa.table({"sample": np.arange(SPECTRA)} | columns), path)
