"""Cells of records that look like something else: amounts with units, and ids of zeros."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import mixspec

COWS = [f"COW{k:07}" for k in range(30)]
MILK = np.random.default_rng(1).normal(30, 3, 30)
COMPONENTS = pd.DataFrame(
    {"term": ["animal", "residual"], "trait1": "milk", "trait2": "milk", "estimate": [1.0, 3.0]}
)


def blup(model, **columns):
    records = pd.DataFrame({"cow": COWS, "milk": MILK, **columns})
    pedigree = pd.DataFrame({"id": COWS, "sire": "0", "dam": "0"})
    return mixspec.blup(records, pedigree, model=model, components=COMPONENTS)


def test_an_animal_of_the_pedigree_keeps_its_record_though_its_id_is_zeros():
    ebv = blup("milk ~ animal(cow)").ebv.set_index("id")["ebv"]
    assert_allclose(ebv[COWS], 0.25 * (MILK - MILK.mean()), atol=1e-6)


@pytest.mark.parametrize("spelling", ["{} days", "4.{}%", "{}kg"])
def test_a_covariate_with_a_unit_is_no_class(spelling):
    cells = [spelling.format(10 + k // 2) for k in range(30)]
    with pytest.raises(mixspec.InputError, match="number with a unit"):
        blup("milk ~ x + animal(cow)", x=cells)
    assert "15 levels" in str(blup("milk ~ C(x) + animal(cow)", x=cells))
