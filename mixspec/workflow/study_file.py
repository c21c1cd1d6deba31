"""A study file, checked whole before any step runs. It is data, and is never run as code.

A step's keys and values are checked against the signature of its command's function.
"""

import re
import tomllib
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import mixspec
from mixspec.api.arguments import option_group
from mixspec.calibration.recipe import Recipe
from mixspec.calibration.validation.splits import Scheme
from mixspec.errors import InputError, examples
from mixspec.genomics.formats.file_sets import plink_set
from mixspec.io.reading.sources import expand_wildcards
from mixspec.model.specification import parse_specification
from mixspec.options.command import Command, command_of
from mixspec.options.values import fault_of
from mixspec.options.wording import suggestion
from mixspec.vocabulary import listed

_COMMAND_NAMES = (
    "simulate", "pedigree", "genotypes", "standardise", "calibrate", "compare", "predict", "fit",
    "blup", "evaluate", "scan", "validate", "publish", "lrt", "pool", "study",
)  # fmt: skip
COMMANDS = {name: command_of(getattr(mixspec, name)) for name in _COMMAND_NAMES}

_SET_BY_RUN = ("out", "scheduler")
_STEP_NAME = re.compile(r"[A-Za-z0-9][\w-]{0,60}")
_MOST_BYTES = 1 << 20


@dataclass(frozen=True, eq=False)
class Step:
    name: str
    command: str
    out: Path
    options: dict[str, Any] = field(default_factory=dict)  # with whole paths
    inputs: list[Path] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class Plan:
    title: str
    out: Path
    steps: list[Step]


def read_plan(path: Path, out: Path | None) -> Plan:
    """All faults are raised together. `out` overrides the folder that the file names."""
    settings = {}
    tables = {}
    for key, value in _read_toml(path).items():
        if isinstance(value, dict):
            tables[key] = value
        else:
            settings[key.lower()] = value
    title = str(settings.pop("title", path.stem))
    folder_name = str(settings.pop("out", path.stem))
    if out is None:
        out = path.parent / folder_name
    faults = [f"{key!r} is neither `title`, `out` nor a [step]." for key in settings]

    steps: list[Step] = []
    for name, table in tables.items():
        arguments = {_parameter_name(key): value for key, value in table.items()}
        command = str(arguments.pop("command", name)).lower()
        destination = out / name
        if command == "predict":
            destination /= "predicted.parquet"
        step = Step(name, command, destination)
        reader = _StepReader(step, path.parent, steps)
        reader.read(arguments)
        faults += [f"[{name}] {fault}" for fault in reader.faults]
        steps.append(step)

    if not (steps or faults):
        faults.append("it has no [step].")
    if faults:
        raise InputError("\n  ".join([f"{path} cannot be run:", *faults]))
    return Plan(title, out, steps)


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > _MOST_BYTES:
            raise InputError(f"{path} is over 1 MB, and so is no study file.")
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, UnicodeDecodeError, tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path} cannot be read as TOML in UTF-8: {error}") from None


def _parameter_name(key: str) -> str:
    name = key.lower().replace("-", "_")
    return "from_" if name == "from" else name


@dataclass
class _StepReader:
    """Fills in a step's options and inputs, and collects all that is wrong with them."""

    step: Step
    folder: Path  # the study file's
    earlier: list[Step]
    faults: list[str] = field(default_factory=list)

    def read(self, arguments: dict[str, Any]) -> None:
        step = self.step
        taken_names = [other.name.lower() for other in self.earlier]
        if not _STEP_NAME.fullmatch(step.name) or step.name.lower() in taken_names:
            self.faults.append("needs a name of its own, of letters, digits, - and _.")
        elif step.command not in COMMANDS:
            hint = suggestion(step.command, COMMANDS, repr)
            self.faults.append(f"needs a `command`, one of {', '.join(COMMANDS)}.{hint}")
        else:
            self._read_options(COMMANDS[step.command], arguments)

    def _read_options(self, command: Command, arguments: dict[str, Any]) -> None:
        parameters = dict(command.parameters)
        for name in _SET_BY_RUN:
            parameters.pop(name, None)
        self.faults += replace(command, parameters=parameters).name_faults(list(arguments))
        known = {name: value for name, value in arguments.items() if name in parameters}
        for name, value in known.items():
            fault = fault_of(parameters[name], value)
            if fault:
                self.faults.append(fault)
            elif parameters[name].takes_paths and value != "none":
                self.step.options[name] = _with_each_text(value, self._whole_path)
            else:
                self.step.options[name] = value
        self._note_fault(command.check_combinations, {**known, "out": self.step.out})
        self._note_fault(_check_meanings, self.step)

    def _note_fault(self, check: Callable[[Any], None], subject: object) -> None:
        try:
            check(subject)
        except InputError as error:
            self.faults.append(str(error))

    def _whole_path(self, text: str) -> str:
        """Of a path from the study file's folder, or of @STEP/... in an earlier step's results."""
        name, separator, sheet = text.partition("::")
        if name.startswith("@"):
            step_name, _, inside = name[1:].partition("/")
            results = {step.name: step.out for step in self.earlier}
            if step_name not in results:
                choices = examples(results) if results else "none"
                self.faults.append(f"{text!r} names no earlier step; those are {choices}.")
                return text
            path = results[step_name] / inside
            self.step.inputs.append(path)
        else:
            path = self.folder / Path(name).expanduser()
            matches = [Path(match) for match in expand_wildcards(str(path))]
            if not matches[0].exists():
                self.faults.append(f"{path} does not exist.")
            for match in matches:
                self.step.inputs.extend(plink_set(match) or [match])
        return f"{path}{separator}{sheet}"


def _with_each_text(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: _with_each_text(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_each_text(item, change) for item in value]
    return change(value)


def _check_meanings(step: Step) -> None:
    """The jobs' own checks that need no data: of a calibration's settings, and of formulas."""
    options = step.options
    if step.command == "calibrate":
        option_group(Recipe, options)
    if step.command in ("calibrate", "compare"):
        option_group(Scheme, options)
    for name in "model", "validation_model":
        if name in options:
            formulas = listed(options[name])
            parse_specification(formulas, options.get("weights"), options.get("residual_classes"))
