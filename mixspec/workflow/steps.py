"""Running the steps of a study file, and reusing those that are up to date."""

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
from mixspec.io.store.result import Result
from mixspec.naming import options_as_flags
from mixspec.report.sections import Report, make_report
from mixspec.runtime.cluster import cluster
from mixspec.version import __version__
from mixspec.workflow.study_file import COMMANDS, Plan, Step, read_plan

log = logging.getLogger(__name__)

_STAMPS = ".mixspec-steps"


def run(study: PathLike, *, scheduler: str | None, out: PathLike | None) -> Report:
    """The job of `mixspec.run`. Messages about a step name options as the study file does."""
    folder = None if out is None else Path(out).resolve()
    with options_as_flags(False):
        plan = read_plan(Path(study).resolve(), folder)
    Report.check_destination(plan.out)
    result_classes = _result_classes(plan)
    for name, result_class in result_classes.items():
        result_class.check_destination(plan.out / name)

    rows = []
    with cluster(scheduler), options_as_flags(False):
        for step in plan.steps:
            ran = _bring_up_to_date(step, plan.out / _STAMPS / step.name)
            outcome = "ran" if ran else "reused"
            rows.append((step.name, step.command, outcome))

    steps = pd.DataFrame(rows, columns=["step", "command", "result"])
    results = {name: result_classes[name].load(plan.out / name) for name in result_classes}
    return saved(make_report(plan.title, results, steps), plan.out)


def _result_classes(plan: Plan) -> dict[str, type[Result]]:
    """By step, for those that save a folder which the report can open."""
    classes = {}
    for step in plan.steps:
        if step.command != "predict":
            classes[step.name] = getattr(mixspec, COMMANDS[step.command].returns.__name__)
    return classes


def _bring_up_to_date(step: Step, stamp: Path) -> bool:
    """Returns whether it had to run. The stamp holds a digest of its inputs and its results."""
    of_inputs = _digest([__version__, step.command, step.options], step.inputs)
    if stamp.exists() and stamp.read_text() == _digest(of_inputs, [step.out]):
        log.info("[%s] is up to date.", step.name)
        return False
    log.info("[%s] mixspec %s", step.name, step.command)
    function = getattr(mixspec, step.command)
    try:
        function(**step.options, out=step.out)
    except InputError as error:
        raise InputError(f"In step [{step.name}]: {error}") from None
    with output_file(stamp) as staged:
        staged.write_text(_digest(of_inputs, [step.out]))
    return True


def _digest(settings: object, paths: list[Path]) -> str:
    """Of the settings, and of the names and contents of all files there that are not hidden."""
    text = json.dumps(settings, sort_keys=True, default=str)
    digest = hashlib.sha256(text.encode())
    for path in paths:
        for file in [path, *sorted(path.rglob("*"))]:
            name = file.relative_to(path)
            is_hidden = any(part.startswith(".") for part in name.parts)
            if is_hidden or not file.is_file():
                continue
            digest.update(name.as_posix().encode())
            with file.open("rb") as stream:
                digest.update(hashlib.file_digest(stream, "sha256").digest())
    return digest.hexdigest()
