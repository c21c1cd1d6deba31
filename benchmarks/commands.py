"""Every command and its function, on a small input, a usual one and ten times that."""

import json
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import mixspec
from benchmarks.bench import Bench, Row
from benchmarks.timing import run_mixspec, run_script, self_timed
from benchmarks.workloads import STUDY_TERMS, deep_pedigree
from mixspec.io.store.files import write_table

COWS = (400, 4_000, 40_000)
_MILK_TRAITS = ["milk", "fat", "protein", "lactose", "urea"]


class Job(NamedTuple):
    """A call of a public function, which has a command of the same name."""

    command: str
    arguments: list[Any]
    options: dict[str, Any]

    def command_line(self) -> list[object]:
        words = [self.command, *np.ravel(self.arguments)]
        for name, value in self.options.items():
            words += ["--" + name.rstrip("_").replace("_", "-"), value]
        return words

    def writing_nothing(self, scratch: Path) -> Job:
        """`run` cannot do without a folder, so it gets `scratch`."""
        out = str(scratch) if self.command == "run" else None
        return self._replace(options=self.options | {"out": out})


def commands(bench: Bench) -> Iterator[Row]:
    jobs_by_size = []
    for cows in COWS:
        folder = bench.work / f"commands-{cows}"
        if not (folder / "study.toml").exists():
            _write_inputs(folder, cows)
        jobs_by_size.append(_jobs(folder, cows))

    for title, smallest in jobs_by_size[0].items():
        runs = []
        call_seconds = []
        for jobs in jobs_by_size:
            job = jobs[title]
            call_seconds.append(_seconds_in_python(job, smallest, bench.work / "calls"))
            shutil.rmtree(job.options["out"], ignore_errors=True)  # or `run` would reuse its steps
            runs.append(run_mixspec(*job.command_line()))
        as_command = " / ".join(f"{run.seconds:.1f}" for run in runs)
        in_python = " / ".join(f"{seconds:.2f}" for seconds in call_seconds)
        yield Row(title, as_command, f"{runs[-1].gigabytes:.1f}", f"Python: {in_python} s", "")


def _seconds_in_python(job: Job, warm_up: Job, scratch: Path) -> float:
    """The function's time, after a small call has loaded the libraries."""
    shutil.rmtree(scratch, ignore_errors=True)
    calls = [warm_up.writing_nothing(scratch / "warm-up"), job.writing_nothing(scratch / "timed")]
    return self_timed(run_script("genetic_steps.py", "last_call", json.dumps(calls))).seconds


def _long_ids(numbers: pd.Series) -> pd.Series:
    digits = (numbers * 7919 % 10**9).astype(str).str.zfill(12)
    return ("HOLNLDF" + digits).where(numbers > 0)


def _write_inputs(folder: Path, cows: int) -> None:
    """As a recording society has them: ids of 19 characters, and rows in no order."""
    study = mixspec.simulate(cows, reference_samples=cows // 4 + 100, seed=2)
    rng = np.random.default_rng(2)
    pedigree = study.pedigree
    for column in "id", "sire", "dam":
        pedigree[column] = _long_ids(pedigree[column])
    records = study.records
    records["cow"] = _long_ids(records["cow"])
    records["day"] = records.sort_values(["herd", "date"]).index.argsort() // 2
    gaps = records.copy()
    is_missing = rng.random((len(gaps), len(_MILK_TRAITS))) < 0.3
    gaps[_MILK_TRAITS] = gaps[_MILK_TRAITS].mask(is_missing)

    folder.mkdir(exist_ok=True)
    tables = {"pedigree": pedigree, "records": records, "gaps": gaps, "lab": study.reference}
    for name, table in tables.items():
        table.sample(frac=1, random_state=rng).to_csv(folder / f"{name}.csv", index=False)
    records.to_parquet(folder / "records.parquet")
    study.spectra.to_parquet(folder / "spectra.parquet")
    write_table(study.spectra, folder / "spectra.csv")
    transfer = study.spectra[: cows // 100 + 20].set_index("sample")
    ring_test = pd.concat({"A": transfer, "B": transfer * 1.02}, names=["machine"])
    ring_test.to_parquet(folder / "ring.parquet")
    deep_pedigree(folder / "deep.csv", animals=25 * cows, generations=40, sires=10 + cows // 400)
    (folder / "study.toml").write_text(
        '[fit]\nrecords = "records.csv"\npedigree = "pedigree.csv"\n'
        f'model = "milk ~ {STUDY_TERMS}"\n'
        '[publish]\nfit = "@fit"\npedigree = "pedigree.csv"\n'
    )


def _jobs(folder: Path, cows: int) -> dict[str, Job]:
    """By title. Later jobs use the results of earlier ones."""

    def at(name: str) -> str:
        return str(folder / name)

    def job(command: str, *arguments: object, **options: object) -> Job:
        return Job(command, list(arguments), {"out": at(f"out-{command}")} | options)

    def animal_model(traits: str, terms: str = STUDY_TERMS) -> dict[str, str]:
        return {"pedigree": pedigree, "model": f"{traits} ~ {terms}"}

    records = at("records.csv")
    pedigree = at("pedigree.csv")
    spectra = at("spectra.parquet")
    calibration = at("calibration")
    milk = animal_model("milk")
    small_groups = animal_model("milk", "C(day) + animal(cow) + pe(cow)")
    without_pe = animal_model("milk", STUDY_TERMS.replace(" + pe(cow)", ""))
    two_traits = animal_model("milk + fat")
    five_traits = animal_model(" + ".join(_MILK_TRAITS))
    spectral_model = animal_model("") | {"records": records}
    training = {"records": records, "reference": at("lab.csv"), "trait": "bhb", "group": "herd"}
    scenario = {"r2": 0.5, "factors": 2, "scores": "pls", "difference": 1}
    return {
        "`simulate`": job("simulate", cows=cows),
        "`pedigree`": job("pedigree", pedigree),
        "`pedigree`, 40 inbred generations": job("pedigree", at("deep.csv")),
        "`fit`, 1 trait, Parquet": job("fit", at("records.parquet"), **milk, out=at("one")),
        "`fit`, 1 trait, a fixed level for 2 records": job("fit", records, **small_groups),
        "`fit`, 2 traits": job("fit", records, **two_traits, out=at("fit")),
        "`fit`, 1 trait, no pe": job("fit", records, **without_pe, out=at("no-pe")),
        "`fit`, 5 traits, 31 missing patterns": job("fit", at("gaps.csv"), **five_traits),
        "`blup`": job("blup", records, **two_traits, components=at("fit")),
        "`lrt`": job("lrt", at("one"), at("no-pe")),
        "`pool`": job("pool", [at("fit"), at("one")]),
        "`publish`": job("publish", at("fit"), pedigree=pedigree, records=records),
        "`validate`": job(
            "validate", records, **two_traits, components=at("fit"), from_="parity=3"
        ),
        "`calibrate`": job("calibrate", spectra, **training, factors=3, out=calibration),
        "`compare`": job("compare", spectra, **training),
        "`standardise`": job(
            "standardise", at("ring.parquet"), instrument="machine", master="A", sample="sample"
        ),
        "`predict`, Parquet": job(
            "predict", spectra, calibration=calibration, out=at("predicted.parquet")
        ),
        "`predict`, text": job(
            "predict", at("spectra.csv"), calibration=calibration, out=at("predicted.csv")
        ),
        "`evaluate`, 3 factors": job(
            "evaluate", spectra, **spectral_model, calibration=calibration
        ),
        "`scan`, 32 points": job("scan", spectra, **spectral_model, region="1000-1120"),
        "`study`, 2 replicates": job(
            "study", cows=cows, reference_cows=0, replicates=2, **scenario
        ),
        "`run`": job("run", at("study.toml")),
    }
