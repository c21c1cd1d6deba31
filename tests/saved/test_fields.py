"""Every table of every result is a declared field, and every result shows in a notebook."""

import re
from pathlib import Path

import pandas as pd
import pytest

import mixspec
from mixspec.io.store.result import Result, TableField

SAVED = Path(__file__).parent
PUBLIC = [getattr(mixspec, name) for name in mixspec.__all__]
KINDS = {cls.kind: cls for cls in PUBLIC if isinstance(cls, type) and issubclass(cls, Result)}
DOCUMENTS = sorted(path for path in SAVED.rglob("*.json") if path.stem in KINDS)


def check(result):
    for name in result.tables:
        assert isinstance(getattr(type(result), name), TableField)
        assert isinstance(getattr(result, name), pd.DataFrame)
    assert result._repr_html_().startswith("<div")


def fields_of(cls):
    return {name for name, value in vars(cls).items() if isinstance(value, TableField)}


@pytest.mark.parametrize("document", DOCUMENTS, ids=lambda path: str(path.relative_to(SAVED)))
def test_the_tables_of_saved_results_are_declared(document):
    check(KINDS[document.stem].load(document.parent))


def test_every_kind_but_the_simulation_is_among_the_saved_results():
    assert KINDS.keys() - {document.stem for document in DOCUMENTS} == {"simulation"}
    check(mixspec.simulate(cows=100))


def test_every_table_that_the_source_names_is_declared():
    """This finds the tables that only some options give."""
    named = set()
    for path in Path(mixspec.__file__).parent.rglob("*.py"):
        source = path.read_text(encoding="utf-8")
        named.update(re.findall(r'"(\w+)\.(?:csv|parquet)"[:\]]', source))
    declared = set().union(*map(fields_of, KINDS.values()))
    assert len(named) > 20
    assert named <= declared


@pytest.mark.parametrize("cls", KINDS.values())
def test_the_docstring_names_every_table(cls):
    assert fields_of(cls) <= set(re.findall(r"\w+", cls.__doc__))


def test_a_misspelt_or_absent_table_is_an_error():
    fit = mixspec.Fit.load(SAVED / "version-1" / "evaluation" / "dp")
    assert not hasattr(mixspec.Fit, "__getattr__")  # which would hide a misspelling from mypy
    assert not hasattr(fit, "ebvs")
    with pytest.raises(AttributeError, match="This fit has no table 'curve'"):
        _ = fit.curve
