"""The public functions show, document and check all their parameters."""

import dataclasses
import doctest
import inspect
import subprocess
import sys
import typing

import pytest

import mixspec
from mixspec.calibration.recipe import Recipe
from mixspec.calibration.samples import SpectraOptions
from mixspec.calibration.screening import Screening
from mixspec.calibration.validation.splits import Scheme
from mixspec.inference.options import ModelOptions
from mixspec.options.command import command_of
from mixspec.options.values import fault_of

NAMES = [name for name in mixspec.__all__ if name.islower() and not name.startswith("_")]


def parameters(name):
    return command_of(getattr(mixspec, name)).parameters


@pytest.mark.parametrize("name", NAMES)
def test_every_parameter_is_listed_typed_and_documented(name):
    function = getattr(mixspec, name)
    docstring = inspect.getdoc(function)
    hints = typing.get_type_hints(function)
    for parameter in inspect.signature(function).parameters.values():
        assert parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
        assert parameter.name in hints
        assert f"\n{parameter.name} : " in docstring
    sections = [
        docstring.index(f"\n\n{title}\n---") for title in ("Parameters", "Returns", "Examples")
    ]
    assert sections == sorted(sections)


@pytest.mark.parametrize("name", NAMES)
def test_the_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    docstring = getattr(mixspec, name).__doc__
    example = doctest.DocTestParser().get_doctest(docstring, {}, name, None, None)
    outcome = doctest.DocTestRunner().run(example)
    assert outcome.attempted
    assert not outcome.failed


def test_one_option_has_one_name_and_one_valid_default_everywhere():
    first_use = {}
    for name in NAMES:
        for parameter in parameters(name).values():
            assert first_use.setdefault(parameter.option, parameter) == parameter, name
            assert parameter.is_required or not fault_of(parameter, parameter.default)


@pytest.mark.parametrize(
    ("name", "group"),
    [
        ("calibrate", Recipe),
        ("calibrate", Scheme),
        ("calibrate", Screening),
        ("predict", SpectraOptions),
        ("fit", ModelOptions),
    ],
)
def test_the_jobs_have_the_same_options_and_defaults(name, group):
    for field in dataclasses.fields(group):
        assert parameters(name)[field.name].default == field.default, field.name


def test_the_functions_load_no_numerical_library_until_they_are_called():
    script = (
        f"import sys, mixspec; [getattr(mixspec, name) for name in {NAMES}]; "
        "assert not {'numpy', 'pandas', 'scipy', 'numba', 'pyarrow', 'msgspec'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
