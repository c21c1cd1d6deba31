"""A study file, checked whole before any step runs. It is data, and is never run as code."""

import difflib
import inspect
import re
import tomllib
import typing
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from types import UnionType
from typing import Any

import mixspec
from mixspec.calibration.recipe import Recipe
from mixspec.calibration.samples import SpectraOptions
from mixspec.calibration.screening import Screening
from mixspec.calibration.validation.splits import Scheme
from mixspec.errors import InputError, examples
from mixspec.inference.mixed_model import FitOptions
from mixspec.io.options import ReadOptions
from mixspec.io.reading.sources import expand_wildcards
from mixspec.model.specification import parse_specification
from mixspec.pedigrees.options import PedigreeOptions
from mixspec.routes.evaluate import EvaluateOptions
from mixspec.vocabulary import listed

# The class of each command's result, and those that hold its further options
COMMANDS: dict[str, tuple[str, tuple[type, ...]]] = {
    "simulate": ("Simulation", ()),
    "pedigree": ("CheckedPedigree", (PedigreeOptions,)),
    "standardise": ("Standardisation", (SpectraOptions,)),
    "calibrate": ("Calibration", (SpectraOptions, Recipe, Scheme, Screening)),
    "compare": ("Comparison", (SpectraOptions, Recipe, Scheme, Screening)),
    "predict": ("", (SpectraOptions,)),
    "fit": ("Fit", (FitOptions,)),
    "blup": ("Fit", (FitOptions,)),
    "evaluate": ("Evaluation", (EvaluateOptions,)),
    "scan": ("Scan", (EvaluateOptions,)),
    "validate": ("Validation", (EvaluateOptions,)),
    "publish": ("Publication", (PedigreeOptions,)),
    "lrt": ("LikelihoodRatio", ()),
    "pool": ("Pooled", (ReadOptions,)),
    "study": ("Study", ()),
}
_PATHS = {
    "spectra", "records", "reference", "pedigree", "calibration", "standardisation", "test",
    "validation", "components", "true_bv", "hold", "start", "fit", "first", "second", "parts",
    "join", "matrix", "inverse",
}  # fmt: skip
_STEP_NAME = re.compile(r"[A-Za-z0-9][\w-]{0,60}")
_LARGEST = 1 << 20  # bytes


@dataclass(frozen=True, eq=False)
class Step:
    name: str
    command: str
    options: dict[str, Any]  # with whole paths
    inputs: list[Path]
    out: Path


@dataclass(frozen=True, eq=False)
class Plan:
    title: str
    out: Path
    steps: list[Step]


def read_plan(path: Path, out: Path | None) -> Plan:
    try:
        if path.stat().st_size > _LARGEST:
            raise InputError(f"{path} is over 1 MB, and so is no study file.")
        content = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, UnicodeDecodeError, tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path} cannot be read as TOML in UTF-8: {error}") from None
    head = {key.lower(): value for key, value in content.items() if not isinstance(value, dict)}
    faults = [
        f"{key!r} is neither `title`, `out` nor a [step]." for key in head.keys() - {"title", "out"}
    ]
    title, folder = (str(head.get(key, path.stem)) for key in ("title", "out"))
    out = out or path.parent / folder
    steps: list[Step] = []
    tables = {name: table for name, table in content.items() if isinstance(table, dict)}
    for name, table in tables.items():
        given = {key.lower().replace("-", "_"): value for key, value in table.items()}
        command = str(given.pop("command", name)).lower()
        step = Step(
            name,
            command,
            {},
            [],
            out / name / "predicted.parquet" if command == "predict" else out / name,
        )
        faults += [f"[{name}] {fault}" for fault in _fill(step, given, path.parent, steps)]
        steps.append(step)
    if faults or not steps:
        raise InputError(
            "\n  ".join([f"{path} cannot be run:", *(faults or ["it has no [step]."])])
        )
    return Plan(title, out, steps)


def _fill(step: Step, given: dict[str, Any], folder: Path, earlier: list[Step]) -> list[str]:
    """Put the options into the step, and return all that is wrong with them."""
    if not _STEP_NAME.fullmatch(step.name) or any(
        s.name.lower() == step.name.lower() for s in earlier
    ):
        return ["needs a name of its own, of letters, digits, - and _."]
    if step.command not in COMMANDS:
        return [f"needs a `command`, one of {', '.join(COMMANDS)}."]
    function, classes = getattr(mixspec, step.command), COMMANDS[step.command][1]
    hints = {
        key: hint
        for source in (function, *classes)
        for key, hint in typing.get_type_hints(source).items()
    }
    hints = {
        key: hint
        for key, hint in hints.items()
        if key not in ("return", "out", "scheduler", "settings", "recipe", "screening", "common")
    }
    given = {"from_" if key == "from" else key: value for key, value in given.items()}
    needed = [
        p.name
        for p in inspect.signature(function).parameters.values()
        if p.default is p.empty and p.name in hints and p.name != "scheme"
    ]
    faults = [f"needs `{key.rstrip('_')}`." for key in needed if key not in given]
    for key, value in given.items():
        if key not in hints:
            close = difflib.get_close_matches(key, hints, 1)
            faults.append(
                f"has no option `{key}`." + (f" Did you mean `{close[0]}`?" if close else "")
            )
        elif not _accepts(hints[key], value):
            faults.append(f"`{key}` cannot be {value!r}. See `mixspec {step.command} --help`.")
        else:
            is_path = key in _PATHS and value != "none"
            step.options[key] = (
                _each(value, lambda text: _locate(text, folder, earlier, step, faults))
                if is_path
                else value
            )
    try:
        _check_values(step)
    except InputError as error:
        faults.append(str(error))
    return faults


def _accepts(hint: Any, value: Any) -> bool:
    origin, parts = typing.get_origin(hint), typing.get_args(hint)
    if origin in (typing.Union, UnionType):
        return any(_accepts(part, value) for part in parts)
    if origin is typing.Literal:
        return value in parts
    if origin is Mapping:
        return isinstance(value, dict) and all(_accepts(parts[1], item) for item in value.values())
    if origin:
        return isinstance(value, list) and all(_accepts(parts[0], item) for item in value)
    return hint is Any or type(value) is hint or (hint is float and type(value) is int)


def _each(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: _each(item, change) for key, item in value.items()}
    return [_each(item, change) for item in value] if isinstance(value, list) else change(value)


def _locate(text: str, folder: Path, earlier: list[Step], step: Step, faults: list[str]) -> str:
    """A path from the study file's folder, or @STEP/... in an earlier step's results."""
    name, marks, sheet = text.partition("::")
    if name.startswith("@"):
        source, _, inside = name[1:].partition("/")
        if not (found := [other for other in earlier if other.name == source]):
            faults.append(
                f"{text!r} names no earlier step; those are "
                f"{examples(s.name for s in earlier) or 'none'}."
            )
            return text
        path = found[0].out / inside
        step.inputs.append(path)
    else:
        path = folder / Path(name).expanduser()
        matches = [Path(match) for match in expand_wildcards(str(path))]
        if not matches[0].exists():
            faults.append(f"{path} does not exist.")
        step.inputs.extend(matches)
    return f"{path}{marks}{sheet}"


def _check_values(step: Step) -> None:
    options = step.options
    for kind in {"calibrate": (Recipe, Scheme), "compare": (Scheme,)}.get(step.command, ()):
        kind(**{key: options[key] for key in kind.__dataclass_fields__.keys() & options.keys()})
    for key in {"model", "validation_model"} & options.keys():
        parse_specification(
            listed(options[key]), options.get("weights"), options.get("residual_classes")
        )
