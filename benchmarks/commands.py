"""Every command and its function, on a small input, a usual one and ten times that."""

import json
import shutil
import sys

import numpy as np
import pandas as pd

import mixspec as api
from benchmarks.timing import mixspec, run_command
from benchmarks.workloads import deep_pedigree
from mixspec.io.store.files import write_table

COWS = 400, 4_000, 40_000
_RIGHT = "C(parity) + log(dim) + animal(cow) + pe(cow) + (1 | herd:date)"
_FIVE = "milk + fat + protein + lactose + urea"
_FUNCTION = """
import json, sys, time, mixspec
for command, arguments, options in json.loads(sys.argv[1]):  # the first loads the libraries
    start = time.perf_counter()
    getattr(mixspec, command)(*arguments, **options)
print(time.perf_counter() - start)
"""


def _write_inputs(folder, cows):
    """As a recording society has them: ids of 19 characters, and rows in no order."""
    study, rng = (
        api.simulate(cows, reference_samples=cows // 4 + 100, seed=2),
        np.random.default_rng(2),
    )
    folder.mkdir()

    def named(ids):
        return ("HOLNLDF" + (ids * 7919 % 10**9).astype(str).str.zfill(12)).where(ids > 0)

    pedigree = study.pedigree.assign(**{c: named(study.pedigree[c]) for c in ("id", "sire", "dam")})
    records = study.records.assign(
        cow=named(study.records["cow"]),
        day=(study.records.sort_values(["herd", "date"]).index.argsort() // 2),
    )
    gaps = records.copy()
    gaps[_FIVE.split(" + ")] = gaps[_FIVE.split(" + ")].mask(rng.random((len(gaps), 5)) < 0.3)
    for name, table in {
        "pedigree": pedigree,
        "records": records,
        "gaps": gaps,
        "lab": study.reference,
    }.items():
        table.sample(frac=1, random_state=rng).to_csv(folder / f"{name}.csv", index=False)
    records.to_parquet(folder / "records.parquet")
    study.spectra.to_parquet(folder / "spectra.parquet")
    write_table(study.spectra, folder / "spectra.csv")
    shared = study.spectra[: cows // 100 + 20]
    shared = shared.set_index("sample")
    pd.concat({"A": shared, "B": shared * 1.02}, names=["machine"]).to_parquet(
        folder / "ring.parquet"
    )
    deep_pedigree(folder / "deep.csv", 25 * cows, 40, 10 + cows // 400)
    (folder / "study.toml").write_text(
        f'[fit]\nrecords = "records.csv"\npedigree = "pedigree.csv"\nmodel = "milk ~ {_RIGHT}"\n'
        '[publish]\nfit = "@fit"\npedigree = "pedigree.csv"\n'
    )


def _jobs(folder, cows):
    """By title: the command, its arguments and its options. Later ones use earlier results."""

    def at(name):
        return str(folder / name)

    def genetic(left, right=_RIGHT):
        return {"pedigree": at("pedigree.csv"), "model": f"{left} ~ {right}"}

    records, spectra, joined = (
        [at("records.csv")],
        [at("spectra.parquet")],
        {"records": at("records.csv")},
    )
    training = joined | {"reference": at("lab.csv"), "trait": "bhb", "group": "herd"}
    calibrated, known = {"calibration": at("calibration")}, {"components": at("fit")}
    jobs = {
        "`simulate`": ("simulate", [], {"cows": cows}),
        "`pedigree`": ("pedigree", [at("pedigree.csv")], {}),
        "`pedigree`, 40 inbred generations": ("pedigree", [at("deep.csv")], {}),
        "`fit`, 1 trait, Parquet": (
            "fit",
            [at("records.parquet")],
            genetic("milk") | {"out": at("one")},
        ),
        "`fit`, 1 trait, a fixed level for 2 records": (
            "fit",
            records,
            genetic("milk", "C(day) + animal(cow) + pe(cow)"),
        ),
        "`fit`, 2 traits": ("fit", records, genetic("milk + fat") | {"out": at("fit")}),
        "`fit`, 1 trait, no pe": (
            "fit",
            records,
            genetic("milk", _RIGHT.replace(" + pe(cow)", "")) | {"out": at("no-pe")},
        ),
        "`fit`, 5 traits, 31 missing patterns": ("fit", [at("gaps.csv")], genetic(_FIVE)),
        "`blup`": ("blup", records, genetic("milk + fat") | known),
        "`lrt`": ("lrt", [at("one"), at("no-pe")], {}),
        "`pool`": ("pool", [[at("fit"), at("one")]], {}),
        "`publish`": ("publish", [at("fit")], {"pedigree": at("pedigree.csv")} | joined),
        "`validate`": ("validate", records, genetic("milk + fat") | known | {"from_": "parity=3"}),
        "`calibrate`": ("calibrate", spectra, training | {"factors": 3, "out": at("calibration")}),
        "`compare`": ("compare", spectra, training),
        "`standardise`": (
            "standardise",
            [at("ring.parquet")],
            {"instrument": "machine", "master": "A", "sample": "sample"},
        ),
        "`predict`, Parquet": ("predict", spectra, calibrated | {"out": at("predicted.parquet")}),
        "`predict`, text": (
            "predict",
            [at("spectra.csv")],
            calibrated | {"out": at("predicted.csv")},
        ),
        "`evaluate`, 3 factors": ("evaluate", spectra, genetic("") | joined | calibrated),
        "`scan`, 32 points": ("scan", spectra, genetic("") | joined | {"region": "1000-1120"}),
        "`study`, 2 replicates": (
            "study",
            [],
            {
                "cows": cows,
                "reference_cows": 0,
                "replicates": 2,
                "r2": 0.5,
                "factors": 2,
                "scores": "pls",
                "difference": 1,
            },
        ),
        "`run`": ("run", [at("study.toml")], {}),
    }
    return {
        title: (name, given, {"out": at(f"out-{name}")} | options)
        for title, (name, given, options) in jobs.items()
    }


def _words(command, arguments, options):
    flags = [("--" + key.rstrip("_").replace("_", "-"), value) for key, value in options.items()]
    return [command, *np.ravel(arguments), *(word for pair in flags for word in pair)]


def commands(bench):
    work = bench.workloads.work
    folders = {cows: work / f"commands-{cows}" for cows in COWS}
    for cows, folder in folders.items():
        if not (folder / "study.toml").exists():
            _write_inputs(folder, cows)
    by_size = [_jobs(folder, cows) for cows, folder in folders.items()]
    for title, small in by_size[0].items():
        runs, calls = [], []
        for job in (jobs[title] for jobs in by_size):
            shutil.rmtree(work / "calls", ignore_errors=True)
            shutil.rmtree(job[2]["out"], ignore_errors=True)  # or `run` would reuse its steps
            warm, timed = (
                (
                    name,
                    given,
                    options | {"out": str(work / "calls" / str(k)) if name == "run" else None},
                )
                for k, (name, given, options) in enumerate((small, job))
            )
            calls.append(
                float(
                    run_command(
                        [sys.executable, "-c", _FUNCTION, json.dumps([warm, timed])]
                    ).output.split()[-1]
                )
            )
            runs.append(mixspec(*_words(*job)))
        seconds = " / ".join(f"{run.seconds:.1f}" for run in runs)
        in_python = " / ".join(f"{call:.2f}" for call in calls)
        yield title, seconds, f"{runs[-1].gigabytes:.1f}", f"Python: {in_python} s", ""
