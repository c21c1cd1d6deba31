"""The demo: a simulated study, from spectra to a list of breeding values and a report."""

import logging
from pathlib import Path

import pandas as pd

from mixspec.api.calibrate import calibrate
from mixspec.api.evaluate import evaluate
from mixspec.api.publish import publish
from mixspec.api.scan import scan
from mixspec.api.simulate import simulate
from mixspec.breeding.publication import Publication
from mixspec.calibration.calibration import Calibration
from mixspec.errors import InputError
from mixspec.io.reading.reader import PathLike
from mixspec.io.store.result import Result
from mixspec.report.sections import Report, make_report
from mixspec.routes.comparison import Evaluation
from mixspec.routes.heritability_spectrum import Scan
from mixspec.runtime.progress import hushed
from mixspec.simulation.milk import TRAIT, Simulation

log = logging.getLogger(__name__)

MODEL = (
    "~ C(parity) + cut(dim, [5, 15, 25, 35, 45, 55, 65]) + animal(cow) + pe(cow) + (1 | herd:date)"
)
_FEWEST_COWS = 300
_SCANNED_COLUMNS = range(1, 570, 4)  # every fourth point, up to 3120 cm⁻¹
_FOLDERS: dict[str, type[Result]] = {
    "data": Simulation,
    "calibration": Calibration,
    "evaluation": Evaluation,
    "scan": Scan,
    "lists": Publication,
}


def demo(*, cows: int, seed: int, out: PathLike | None) -> Evaluation:
    """The job of `mixspec.demo`. Each step logs a line or two, so that all fit on a screen."""
    if cows < _FEWEST_COWS:
        raise InputError(
            f"The demo needs at least {_FEWEST_COWS} cows, for enough herds to hold out."
        )
    if out is not None:
        Report.check_destination(out)
        for name, result_class in _FOLDERS.items():
            result_class.check_destination(Path(out, name))
    step_count = 3 if out is None else 4

    log.info("Step 1 of %d: simulating %s cows.", step_count, f"{cows:,}")
    data = simulate(cows, seed=seed)
    log.info("  %s", data)
    training, is_held_out = _split_measured_herds(data)

    log.info("Step 2 of %d: calibrating the spectra to %s.", step_count, TRAIT)
    calibration = _calibrate(data, training, seed)
    log.info(
        "  PLS with %d factor(s) has an R² of %.2f in herds that it was not trained on.",
        calibration.factors,
        calibration.validated_r2,
    )

    log.info("Step 3 of %d: genetic evaluation by DP and IP.", step_count)
    evaluation = _evaluate(data, calibration, is_held_out)

    if out is not None:
        log.info("Step 4 of 4: the heritability spectrum, a list of EBVs and the report.")
        _save_with_report(data, calibration, evaluation, Path(out))
        log.info("  Open %s in a browser.", Path(out, "report.html"))
    return evaluation


def _split_measured_herds(data: Simulation) -> tuple[pd.DataFrame, pd.Series]:
    """The laboratory values to train on, and which records are of the other measured herds."""
    herd = data.records["herd"]
    is_measured = data.records["sample"].isin(data.reference["sample"])
    held_out_herds = herd[is_measured].unique()[::2]
    is_held_out = is_measured & herd.isin(held_out_herds)
    training = data.reference[~is_held_out[is_measured].to_numpy()]
    return training, is_held_out


@hushed()
def _calibrate(data: Simulation, training: pd.DataFrame, seed: int) -> Calibration:
    return calibrate(
        data.spectra,
        trait=TRAIT,
        records=data.records,
        reference=training,
        on="sample",
        group="herd",
        max_factors=5,
        seed=seed,
    )


@hushed()
def _evaluate(data: Simulation, calibration: Calibration, is_held_out: pd.Series) -> Evaluation:
    return evaluate(
        data.spectra,
        calibration,
        data.pedigree,
        model=MODEL,
        records=data.records,
        reference=data.reference,
        on="sample",
        true_bv=data.true_bv,
        validation=data.spectra[is_held_out],
    )


@hushed()
def _save_with_report(
    data: Simulation, calibration: Calibration, evaluation: Evaluation, out: Path
) -> None:
    lists = publish(
        evaluation.routes["dp"],
        data.pedigree,
        records=data.records,
        reverse=evaluation.info["trait"],
    )
    some_points = data.spectra.iloc[:, [0, *_SCANNED_COLUMNS]]
    spectrum = scan(some_points, data.pedigree, model=MODEL, records=data.records, on="sample")
    results: dict[str, Result] = {
        "data": data,
        "calibration": calibration,
        "evaluation": evaluation,
        "scan": spectrum,
        "lists": lists,
    }
    for name, result in results.items():
        result.save(out / name)
    steps = pd.DataFrame({"step": list(results)})
    make_report("mixspec demo: simulated data", results, steps).save(out)
