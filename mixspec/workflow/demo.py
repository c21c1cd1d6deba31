"""`demo`."""

import logging
from pathlib import Path

import pandas as pd

from mixspec.api.calibrate import calibrate
from mixspec.api.evaluate import evaluate
from mixspec.api.publish import publish
from mixspec.api.scan import scan
from mixspec.breeding.publication import Publication
from mixspec.calibration.calibration import Calibration
from mixspec.errors import InputError
from mixspec.io.reading.reader import PathLike
from mixspec.report.sections import Report, make_report
from mixspec.routes.comparison import Evaluation
from mixspec.routes.heritability_spectrum import Scan
from mixspec.simulation.milk import TRAIT, Simulation
from mixspec.simulation.simulate import simulate

log = logging.getLogger(__name__)

MODEL = (
    "~ C(parity) + cut(dim, [5, 15, 25, 35, 45, 55, 65]) + animal(cow) + pe(cow) + (1 | herd:date)"
)
_FEWEST_COWS = 300
_LAST_SCANNED, _SCAN_STEP = 570, 4  # every fourth point, up to 3120 cm⁻¹


def demo(*, cows: int = 3000, seed: int = 1, out: PathLike | None = None) -> Evaluation:
    """Simulate a study, calibrate on half of its measured herds, and compare DP with IP.

    The other measured herds are the validation set. `out` gets the folders data, calibration,
    evaluation, scan and lists, and report.html.
    """
    if cows < _FEWEST_COWS:
        raise InputError(
            f"The demo needs at least {_FEWEST_COWS} cows, for enough herds to hold out."
        )
    folders = {
        "data": Simulation,
        "calibration": Calibration,
        "evaluation": Evaluation,
        "scan": Scan,
        "lists": Publication,
    }
    Report.check_destination(out)
    for name, kind in folders.items():
        kind.check_destination(out and Path(out, name))

    log.info("Step 1 of 3: simulating %s cows.", f"{cows:,}")
    study = simulate(cows, seed=seed)
    log.info("%s", study)
    herd = study.records["herd"]
    measured = study.records["sample"].isin(study.reference["sample"])
    held_out = measured & herd.isin(herd[measured].unique()[::2])
    training = study.reference[~held_out[measured].to_numpy()]

    log.info("Step 2 of 3: calibrating the spectra to %s.", TRAIT)
    files = {"records": study.records, "on": "sample"}
    calibration = calibrate(
        study.spectra,
        trait=TRAIT,
        reference=training,
        group="herd",
        max_factors=5,
        seed=seed,
        **files,
    )
    log.info("%s", calibration)

    log.info("Step 3 of 3: genetic evaluation by DP and IP.")
    evaluation = evaluate(
        study.spectra,
        calibration,
        study.pedigree,
        model=MODEL,
        reference=study.reference,
        true_bv=study.true_bv,
        validation=study.spectra[held_out],
        **files,
    )
    if out is not None:
        log.info("The heritability spectrum, a list of EBVs and the report.")
        some_points = study.spectra.iloc[:, [0, *range(1, _LAST_SCANNED, _SCAN_STEP)]]
        listing = publish(
            evaluation.routes["dp"],
            study.pedigree,
            records=study.records,
            reverse=evaluation.info["trait"],
        )
        scanned = scan(some_points, study.pedigree, model=MODEL, **files)
        results = dict(
            zip(folders, (study, calibration, evaluation, scanned, listing), strict=True)
        )
        for name, result in results.items():
            result.save(Path(out, name))
        steps = pd.DataFrame({"step": list(results)})
        make_report("mixspec demo: simulated data", results, steps).save(out)
    return evaluation
