"""Fits of earlier format versions, brought to today's."""

import re
from typing import Any

import numpy as np
import pandas as pd

from mixspec.inference.components.meaning import meanings_in_document, with_meanings
from mixspec.model.elements import to_matrix

Contents = tuple[dict[str, Any], dict[str, pd.DataFrame], dict[str, np.ndarray]]

_WALD_OF_VERSION_2 = {"term": "str", "trait": "str", "df": "int64", "f": "float64", "p": "float64"}


def from_version_1(contents: Contents) -> Contents:
    """It had plain models alone, and no tests."""
    document, tables, arrays = contents
    animal_term = re.search(r"animal\(`?(.+?)`?\)", str(document["model"]))
    document = document | {
        "weights": None,
        "residual_classes": None,
        "id_column": animal_term[1] if animal_term else None,
        "genetic_term": "animal" if animal_term else None,
    }
    wald = pd.DataFrame(columns=list(_WALD_OF_VERSION_2)).astype(_WALD_OF_VERSION_2)
    genetic = tables["components.csv"].query("term == 'animal'")
    if len(genetic):
        traits = document["traits"]
        elements = zip(genetic["trait1"], genetic["trait2"], genetic["estimate"], strict=True)
        matrix = to_matrix(traits, elements)
        arrays = arrays | {"genetic_matrix": matrix, "main_loadings": np.eye(len(traits))}
    return document, tables | {"wald.csv": wald}, arrays


def from_version_2(contents: Contents) -> Contents:
    """Its components did not say what they mean, and its tests had no denominator."""
    document, tables, arrays = contents
    _require_saved_order(tables["ebv.csv"], arrays)
    wald = tables["wald.csv"].copy()
    wald.insert(list(wald).index("df") + 1, "den_df", np.nan)
    components = described_components(tables["components.csv"], document)
    return document, tables | {"components.csv": components, "wald.csv": wald}, arrays


def described_components(components: pd.DataFrame, document: dict[str, Any]) -> pd.DataFrame:
    """With as much of their meaning as a fit.json of version 1 or 2 tells."""
    return with_meanings(components, meanings_in_document(components, document), document["status"])


def _require_saved_order(ebv: pd.DataFrame, arrays: dict[str, np.ndarray]) -> None:
    """These versions have no checksums, but the arrays repeat each row's PEV in the saved order."""
    if "pev_triangles" not in arrays:  # an animal has one row, which is read by its id
        return
    size = len(arrays["genetic_matrix"])
    rows, columns = np.tril_indices(size)
    saved_pev = arrays["pev_triangles"][:, rows == columns]
    # The table's PEVs are capped at the prior variance, where the reliability is 0.
    capped = ebv["reliability"].to_numpy() == 0
    expected = saved_pev.ravel().clip(0)
    same_pev = np.isclose(ebv["pev"], expected, rtol=1e-6, atol=0, equal_nan=True) | capped
    ids = pd.factorize(ebv["id"])[0].reshape(-1, size)
    effects = pd.factorize(ebv["trait"] + " " + ebv["effect"].fillna(""))[0].reshape(-1, size)
    in_blocks = (ids == ids[:, :1]).all() and (effects == effects[0]).all()
    if not (same_pev.all() and in_blocks):
        raise ValueError("ebv.csv was sorted or edited after it was saved")
