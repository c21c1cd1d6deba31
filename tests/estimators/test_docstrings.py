"""Each public estimator documents every parameter, and has an example that runs."""

import doctest
import inspect
import re

import pytest

from mixspec import estimators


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


@pytest.mark.parametrize("name", estimators.__all__)
def test_example(name):
    docstring = getattr(estimators, name).__doc__
    example = doctest.DocTestParser().get_doctest(docstring, {}, name, None, None)
    outcome = doctest.DocTestRunner().run(example)
    assert outcome.attempted > 0
    assert outcome.failed == 0
