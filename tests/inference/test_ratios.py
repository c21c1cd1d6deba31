"""Repeatability holds all that an animal's records share with her, however the model spells it."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import mixspec

COWS = np.arange(40).repeat(4)
RNG = np.random.default_rng(0)
RECORDS = pd.DataFrame(
    {
        "id": 100 + COWS,
        "copy": 500 + COWS,
        "sire": 1 + COWS % 4,
        "dam": 10 + COWS // 3,
        "herd": COWS % 7,
        "lactation": np.arange(160) // 2,
        "mate": RNG.integers(1, 5, 160),
        "y": RNG.normal(size=160),
    }
)
PEDIGREE = RECORDS[["id", "sire", "dam"]].drop_duplicates()


def with_variances(right, variances, **options):
    """Keys are terms, or a term with its two effects. The residual variance makes the sum 100."""
    rows = []
    for key, value in variances.items():
        labels = key if isinstance(key, tuple) else (key, None, None)
        rows.append((*labels, value))
    rows.append(("residual", None, None, 100 - sum(variances.values())))
    table = pd.DataFrame(rows, columns=["term", "effect1", "effect2", "estimate"])
    components = table.assign(trait1="y", trait2="y")
    options = {"pedigree": PEDIGREE} | options
    return mixspec.blup(RECORDS, model=f"y ~ {right}", components=components, **options)


MATERNAL = {
    "animal": 20,
    ("animal", "maternal", "maternal"): 8,
    ("animal", None, "maternal"): -2,
    "pe": 4,
    "pe(id)": 10,
}


@pytest.mark.parametrize(
    ("right", "variances", "expected"),
    [
        ("sire(sire) + pe(id) + (1 | herd)", {"sire": 5, "pe": 30, "herd": 11}, 35),
        ("sire(sire) + (1 | id) + (1 | herd)", {"sire": 5, "id": 30, "herd": 11}, 35),
        ("sire(sire) + (1 | dam) + pe(id)", {"sire": 5, "dam": 7, "pe": 30}, 42),
        ("sire(sire) + pe(dam) + pe(id)", {"sire": 5, "pe": 7, "pe(id)": 30}, 42),
        ("sire(sire) + pe(lactation) + pe(id)", {"sire": 5, "pe": 7, "pe(id)": 30}, 35),
        ("animal(id) + (1 | id)", {"animal": 20, "id": 10}, 30),
        ("animal(id) + pe(copy)", {"animal": 20, "pe": 10}, 30),
        ("animal(id) + pe(id) + sire(mate)", {"animal": 20, "pe": 10, "sire": 3}, 30),
        ("animal(id) + pe(id) + pe(lactation)", {"animal": 20, "pe": 10, "pe(lactation)": 3}, 30),
        ("animal(id) + maternal(dam) + pe(dam) + pe(id)", MATERNAL, 40),
        ("animal(id) + pe(dam)", {"animal": 20, "pe": 10}, []),
        ("sire(sire) + (1 | herd)", {"sire": 5, "herd": 10}, []),
    ],
)
def test_repeatability(right, variances, expected):
    rows = with_variances(right, variances).parameters.query("parameter == 'repeatability'")
    assert (100 * rows["estimate"]).round(9).tolist() == np.ravel(expected).tolist()


def test_the_permanent_environment_stays_in_the_denominator():
    variances = {"animal": 20, "id": 10, "herd": 20}
    within = with_variances("animal(id) + (1 | id) + (1 | herd)", variances).heritability_within
    assert within[["within", "estimate"]].to_numpy().tolist() == [["herd", 0.25]]


def test_heritability_does_not_depend_on_the_scale_of_a_given_matrix():
    ids = pd.Index(PEDIGREE["id"], name="id")
    kinship = pd.DataFrame(np.eye(40) / 2, ids, ids)
    fit = with_variances("animal(id)", {"animal": 40}, pedigree=None, matrix={"animal": kinship})
    assert_allclose(fit.parameters["estimate"][0], 20 / (20 + 60))


def test_a_ratio_of_held_elements_has_no_standard_error():
    given = with_variances("sire(sire)", {"sire": 5})
    fit = mixspec.fit(RECORDS, PEDIGREE, model="y ~ sire(sire)", hold=given)
    assert fit.parameters["se"].isna().all()
