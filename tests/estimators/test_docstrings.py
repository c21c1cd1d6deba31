"""Each public estimator documents every parameter, and has an example that runs."""

import doctest
import inspect
import re

import pytest

from mixspec import estimators
from mixspec.plots.calibration import figures


@pytest.mark.parametrize("name", estimators.__all__)
def test_each_parameter_has_a_type_and_is_documented_with_its_default(name):
    estimator_class = getattr(estimators, name)
    parameters = inspect.signature(estimator_class).parameters
    documented = re.findall(r"(?m)^(\w+) : .+, default=(.+)$", inspect.getdoc(estimator_class))
    expected = []
    for parameter in parameters.values():
        assert parameter.annotation is not parameter.empty
        expected.append((parameter.name, repr(parameter.default).replace("'", '"')))
    assert documented == expected


def check_example(documented):
    example = doctest.DocTestParser().get_doctest(documented.__doc__, {}, "example", None, None)
    outcome = doctest.DocTestRunner().run(example)
    assert outcome.attempted > 0
    assert outcome.failed == 0


@pytest.mark.parametrize("name", estimators.__all__)
def test_the_example_of_an_estimator(name):
    check_example(getattr(estimators, name))


def test_the_example_of_figures():
    check_example(figures)
