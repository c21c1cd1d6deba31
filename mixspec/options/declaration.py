"""What is said about an option beside its type, and how a signature's parameters are read."""

import inspect
import os
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin

Limits = tuple[float, float | None]  # a number's lowest value, and any highest


class Heading(Enum):
    """The groups of options, in the order in which a command's help shows them."""

    ARGUMENTS = "Arguments"  # the command line takes these by position
    INPUTS = "Inputs"
    SIMULATION = "Simulation"
    MODEL = "Model"
    COMPONENTS = "Variance components"
    ROUTES = "Routes and their comparison"
    METHOD = "Method"
    FACTORS = "Factors"
    PREPROCESSING = "Preprocessing"
    VALIDATION = "Validation"
    TRAINING_EDITS = "Edits of the training samples"
    BAYESIAN = "Bayesian methods"
    LOCAL = "Local methods"
    CLASSIFIERS = "Classifiers"
    LISTS = "Lists"
    CURVES = "Curves and tests"
    EDITS = "Edits of the records"
    GROSS_ERRORS = "Gross errors"
    GENOTYPES = "Checks of the genotypes"
    PEDIGREE = "Reading the pedigree"
    SPECTRA = "Reading spectra"
    INSTRUMENTS = "Instruments"
    TABLES = "Reading tables"
    COMPUTING = "Computing"
    OUTPUT = "Output"


@dataclass(frozen=True, eq=False)
class Option:
    """Attached to a type by `Annotated`. Its texts name other options in backticks."""

    help: str
    heading: Heading
    metavar: str | None = None  # numbers and choices need none
    limits: Limits | None = None
    repeatable: bool = False  # the command line takes it several times, and passes a tuple
    only_once: bool = False  # it passes a tuple all the same, so that a second value is refused
    required_flag: bool = False  # the command line needs it, although Python does not
    in_python: str = ""  # a further sentence, for the docstring alone


@dataclass(frozen=True)
class Parameter:
    """An option as one function takes it."""

    name: str
    annotation: Any  # the type, without the `Option`
    option: Option
    default: Any

    @property
    def is_required(self) -> bool:
        return self.default is inspect.Parameter.empty

    @property
    def types(self) -> list[Any]:
        """The types that it takes, other than None."""
        return [member for member in members(self.annotation) if member is not NoneType]

    @property
    def takes_paths(self) -> bool:
        return _mentions_path(self.annotation)


def parameters_of(function: Callable[..., Any]) -> dict[str, Parameter]:
    """By name. Each parameter's type must be a declaration."""
    parameters = {}
    for name, parameter in inspect.signature(function).parameters.items():
        annotation, option = get_args(parameter.annotation)
        parameters[name] = Parameter(name, annotation, option, parameter.default)
    return parameters


def members(annotation: Any) -> tuple[Any, ...]:
    """The members of a union, or else the type alone."""
    if get_origin(annotation) in (Union, UnionType):
        return get_args(annotation)
    return (annotation,)


def _mentions_path(annotation: Any) -> bool:
    if get_origin(annotation) is os.PathLike:
        return True
    return any(_mentions_path(argument) for argument in get_args(annotation))
