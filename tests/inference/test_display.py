"""How a fit shows itself, in a terminal and in a notebook."""

import math
import re

import numpy as np
import pytest

import mixspec
from mixspec.io.store.display import with_error
from tests.dense import random_herd


def blup_of(herd, **options):
    components = herd.components(herd.truth)
    return mixspec.blup(
        herd.records, herd.pedigree, model=herd.model, components=components, **options
    )


def table_under(caption, text):
    """The cells of each row, without the header and the row's label."""
    lines = text.partition(caption)[2].partition("\n\n")[0].splitlines()[2:]
    return [re.split(r"\s{2,}", line)[1:] for line in lines]


@pytest.mark.parametrize(
    ("estimate", "error", "expected"),
    [
        (12.3456, 0.4213, "12.35 (0.42)"),
        (123456, 23456, "123000 (23000)"),
        (0.5, 0.0996, "0.50 (0.10)"),
        (-0.0001, 0.2, "0.00 (0.20)"),
        (1.234e-7, 4.5e-9, "1.234e-07 (4.5e-09)"),
        (1.23456789, 1e-12, "1.23457 (1e-12)"),
        (1.23456789, math.nan, "1.2346"),
        (math.nan, math.nan, "-"),
    ],
)
def test_digits_suit_the_standard_error(estimate, error, expected):
    assert with_error(estimate, error) == expected


def test_parameters_are_laid_out_as_in_a_paper():
    herd = random_herd(11, 2, 0.1, animals=250, records=600)
    fit = mixspec.fit(herd.records, herd.pedigree, model=herd.model)
    rows = table_under("Heritabilities on the diagonal", repr(fit))
    shown = [re.fullmatch(r"(\S+) \((\S+)\)", cell).groups() for cell in rows[0] + rows[1]]
    parameters = fit.parameters.set_index(["parameter", "term", "trait1"])
    places = [
        ("heritability", "animal", "y1"),
        ("correlation", "animal", "y1"),
        ("correlation", "phenotypic", "y1"),
        ("heritability", "animal", "y2"),
    ]
    expected = parameters.loc[places, ["estimate", "se"]]
    np.testing.assert_allclose(np.array(shown, float), expected, atol=0.005)


def test_covariances_are_lower_triangles():
    herd = random_herd(1, 3)
    rows = table_under("Covariance matrix of pe", repr(blup_of(herd)))
    assert [len(row) for row in rows] == [1, 2, 3]
    shown = np.concatenate(rows).astype(float)
    np.testing.assert_allclose(shown, herd.truth[1][np.tril_indices(3)], rtol=1e-4)


def test_the_tables_of_thirty_traits_fit_a_terminal():
    fit = blup_of(random_herd(1, 30, animals=20, records=40))
    lines = [line for line in repr(fit).splitlines() if not line.startswith("Model")]
    assert max(map(len, lines)) <= 100
    assert len(lines) < 250


def test_a_notebook_gets_tables_in_which_the_users_text_is_escaped():
    records = random_herd(1, 2).records.rename(columns={"y1": "<b>y", "herd": "<i>"})
    page = mixspec.fit(records, model="`<b>y` + y2 ~ age + (1 | `<i>`)")._repr_html_()
    assert page.count("<table") >= 4
    assert "&lt;b&gt;y" in page
    assert "<b>" not in page
    assert "<i>" not in page
