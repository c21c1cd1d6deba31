"""`publish`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from mixspec.api.options import provenance, saved
from mixspec.api.pedigrees import PedigreeOptions
from mixspec.calibration.recipe import check_option
from mixspec.errors import InputError, examples
from mixspec.evaluation.fit import Fit
from mixspec.evaluation.publication import Publication, count_daughters, count_herds, trend
from mixspec.io.labels import classes, identifiers, index_of
from mixspec.io.numbers import is_number
from mixspec.io.read import PathLike, Source
from mixspec.io.table import Table
from mixspec.io.workbook import workbook
from mixspec.relationship.pedigree import Pedigree
from mixspec.vocabulary import listed

_INDEX = "index"


def publish(
    fit: Fit | PathLike,
    pedigree: Source,
    *,
    records: Source | None = None,
    herd: str = "herd",
    base: str | Sequence[int] | int | None = None,
    index: str | Sequence[str] | Mapping[str, float] | None = None,
    mean: float = 100,
    sd: float = 12,
    reverse: str | Sequence[str] | None = None,
    min_reliability: float = 0,
    min_daughters: int = 0,
    min_herds: int = 0,
    out: PathLike | None = None,
    **options: Any,
) -> Publication:
    """List a fit's breeding values on a genetic base, as relative values and as an index.

    `base` is a birth year or a range of them; by default it is all recorded animals. `index` maps
    traits to weights in their own units. `records` gives the `herd` of each recorded animal.
    """
    for name, value, allowed in (
        ("mean", mean, (-1e6, 1e6)),
        ("sd", sd, (1e-6, 1e6)),
        ("min_reliability", min_reliability, (0, 1)),
    ):
        check_option(name, value, (float, *allowed))
    if min_herds and records is None:
        raise InputError("--min-herds needs --records, with a column of herds.")
    fit, settings = fit if isinstance(fit, Fit) else Fit.load(fit), PedigreeOptions(**options)
    if fit.status == "not_converged" or fit.info["genetic_term"] != "animal":
        raise InputError("Lists need an animal model that converged. Fit it again.")
    Publication.check_destination(out)
    weights = dict(zip(fit.traits, np.eye(len(fit.traits)), strict=True)) | _index(
        fit, listed(index, split=True)
    )
    signs = dict.fromkeys(weights, 1) | {
        _named(name, list(weights)): -1 for name in listed(reverse, split=True)
    }
    combined = {name: fit.combination(own) for name, own in weights.items()}

    reader = settings.reader()
    animals = _aligned(settings.read_pedigree(reader, pedigree), fit)
    ids, parents = pd.Index(animals.ids.to_pandas()), animals.additive.parents
    places = fit.fitted.drop(columns=["trait", "observed", "fitted", "residual"]).drop_duplicates()
    sex = animals.sex.copy()
    for side in (1, 0):  # the links decide where the column is silent
        sex[np.isin(np.arange(len(sex)), parents[:, side]) & (animals.sex < 0)] = side
    table = pd.DataFrame(
        {"sex": pd.Series(["M", "F", None], dtype="str").array[sex], "birth_year": animals.born},
        ids,
    )
    table["records"] = places["id"].value_counts().reindex(ids, fill_value=0)
    recorded = table["records"].to_numpy() > 0
    table["daughters"] = count_daughters(parents, recorded)
    if records is not None:
        table["herds"] = _herds(
            reader.read(records, "records"), fit.info["id_column"], herd, animals, recorded
        )
    in_base, description = _base(listed(base, split=True), animals, recorded)

    on_base = pd.DataFrame({name: own["ebv"].reindex(ids) for name, (own, _) in combined.items()})
    levels = on_base[in_base].mean()
    on_base -= levels
    for name, (own, spread) in combined.items():
        table[f"{name}_ebv"] = on_base[name]
        table[f"{name}_relative"] = mean + signs[name] * sd * on_base[name] / (spread or np.inf)
        table[f"{name}_reliability"] = own["reliability"]
    leading = list(combined)[-1 if index else 0]
    passing = (table[f"{leading}_reliability"] >= min_reliability) & (
        table["daughters"] >= min_daughters
    )
    passing &= table.get("herds", 0) >= min_herds
    listing = (
        table[passing]
        .sort_values(f"{leading}_relative", ascending=False, kind="stable")
        .rename_axis("id")
        .reset_index()
    )
    document = {
        "animals": len(ids),
        "base": description,
        "base_levels": levels.to_dict(),
        "genetic_sd": {name: spread for name, (_, spread) in combined.items()},
        "relative": {"mean": mean, "sd": sd, "signs": signs},
        "index": dict(zip(fit.traits, weights[_INDEX].tolist(), strict=True)) if index else None,
        "thresholds": {
            "reliability": min_reliability,
            "daughters": min_daughters,
            "herds": min_herds,
        },
        "notes": fit.info["notes"],
    }
    tables = {
        "list.csv": listing,
        "list.parquet": listing,
        "trend.csv": trend(on_base, animals.born, recorded),
    }
    files = {"list.xlsx": workbook(listing, "list")}
    return saved(
        Publication(document | provenance(reader), tables, {}, {}, reader.paths(), files), out
    )


def _named(name: str, known: list[str]) -> str:
    if not (
        found := [other for other in known if other == name]
        or [o for o in known if o.casefold() == name.casefold()]
    ):
        raise InputError(
            f"{name!r} is none of the fit's traits, {examples(known, 10)}. Name one of those."
        )
    return found[0]


def _index(fit: Fit, terms: list[str]) -> dict[str, np.ndarray]:
    weights = np.zeros(len(fit.traits))
    for name, _, weight in (term.rpartition("=") for term in terms):
        if not (name and is_number(weight)) or _INDEX in fit.traits:
            raise InputError(
                "--index takes TRAIT=WEIGHT, as in milk=1,fat=25, and no trait may be named index."
            )
        weights[fit.traits.index(_named(name.strip(), fit.traits))] += float(weight)
    return {_INDEX: weights} if terms else {}


def _aligned(pedigree: Pedigree | None, fit: Fit) -> Pedigree:
    """With the founders that the fit added. Any other difference means another pedigree."""
    assert pedigree is not None
    ids = pa.array(fit.ebv["id"].unique(), pa.large_string())
    added = ids.filter(index_of(ids, pedigree.ids) < 0)
    counts = fit.info["counts"]["pedigree"]
    if counts and (
        len(added) != counts.get("recorded_animals_added", 0)
        or len(pedigree.ids) + len(added) != len(ids)
    ):
        raise InputError(
            f"{pedigree.name} has other animals than the fit. Give the fit's own pedigree, with "
            "its options."
        )
    if len(pedigree.ids) + len(added) != len(ids):
        raise InputError(
            f"{pedigree.name} has animals that the fit's matrix lacks. Remove them from it."
        )
    return pedigree.with_founders(added) if len(added) else pedigree


def _herds(
    records: Table, column: str, herd: str, pedigree: Pedigree, recorded: np.ndarray
) -> np.ndarray:
    animals, herds = (
        index_of(identifiers(records[column]), pedigree.ids),
        classes(records[herd]).codes,
    )
    used = np.append(recorded, False)[animals] & (herds >= 0)
    if not used.any():
        raise InputError(
            f"{records.positions.name} has no {herd} for any recorded animal. Give the fit's own "
            "records."
        )
    return count_herds(pedigree.additive.parents, animals[used], herds[used])


def _base(years: list[str], pedigree: Pedigree, recorded: np.ndarray) -> tuple[np.ndarray, str]:
    if not years:
        return recorded, f"the {recorded.sum():,} animals with records"
    if len(years) > 2 or not all(map(str.isdecimal, years)):
        raise InputError("--base takes a birth year, or FIRST,LAST.")
    chosen = recorded & (pedigree.born >= int(years[0])) & (pedigree.born <= int(years[-1]))
    span = " to ".join(years)
    if not chosen.any():
        raise InputError(
            f"No animal with records was born in {span}, by the year column of {pedigree.name}. "
            "Change --base."
        )
    return chosen, f"the {chosen.sum():,} animals with records that were born in {span}"
