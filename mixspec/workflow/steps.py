"""`run`."""

import hashlib
import json
import logging
from pathlib import Path

import pandas as pd

import mixspec
from mixspec.errors import InputError
from mixspec.io.options import saved
from mixspec.io.reading.reader import PathLike
from mixspec.io.store.output import output_file
from mixspec.report.sections import Report, make_report
from mixspec.runtime.cluster import cluster
from mixspec.version import __version__
from mixspec.workflow.study_file import COMMANDS, Step, read_plan

log = logging.getLogger(__name__)

_STAMPS = ".mixspec-steps"


def run(study: PathLike, *, scheduler: str | None = None, out: PathLike | None = None) -> Report:
    """Run the steps of a study file, each into its own folder, and write report.html.

    A finished step is reused while its options, its inputs and its results are unchanged.
    """
    plan = read_plan(Path(study).resolve(), None if out is None else Path(out).resolve())
    Report.check_destination(plan.out)
    kinds = {
        step.name: getattr(mixspec, name)
        for step in plan.steps
        if (name := COMMANDS[step.command][0])
    }
    for name, kind in kinds.items():
        kind.check_destination(plan.out / name)
    rows = []
    with cluster(scheduler):
        for step in plan.steps:
            rows.append(
                (
                    step.name,
                    step.command,
                    "ran" if _bring_up_to_date(step, plan.out / _STAMPS / step.name) else "reused",
                )
            )
    results = {name: kind.load(plan.out / name) for name, kind in kinds.items()}
    return saved(
        make_report(plan.title, results, pd.DataFrame(rows, columns=["step", "command", "result"])),
        plan.out,
    )


def _bring_up_to_date(step: Step, stamp: Path) -> bool:
    """Returns whether it had to run."""
    key = _digest([__version__, step.command, step.options], step.inputs)
    if stamp.exists() and stamp.read_text() == _digest(key, [step.out]):
        log.info("[%s] is up to date.", step.name)
        return False
    log.info("[%s] mixspec %s", step.name, step.command)
    try:
        getattr(mixspec, step.command)(**step.options, out=step.out)
    except InputError as error:
        raise InputError(f"In step [{step.name}]: {error}") from None
    with output_file(stamp) as staged:
        staged.write_text(_digest(key, [step.out]))
    return True


def _digest(settings: object, paths: list[Path]) -> str:
    """Of the settings, and of the names and contents of all files there that are not hidden."""
    digest = hashlib.sha256(json.dumps(settings, sort_keys=True, default=str).encode())
    for path in paths:
        for file in [path, *sorted(path.rglob("*"))]:
            name = file.relative_to(path)
            if file.is_file() and not any(part.startswith(".") for part in name.parts):
                with file.open("rb") as stream:
                    digest.update(
                        name.as_posix().encode() + hashlib.file_digest(stream, "sha256").digest()
                    )
    return digest.hexdigest()
