"""`publish`."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from mixspec.breeding.publication import Publication, trend
from mixspec.calibration.recipe import check_option
from mixspec.errors import InputError, examples
from mixspec.inference.fit import Fit
from mixspec.inference.origins import herds_of_offspring, pedigree_of_fit
from mixspec.io.cells.numbers import is_number
from mixspec.io.options import provenance, saved
from mixspec.io.reading.reader import PathLike, Source
from mixspec.io.reading.workbook import workbook
from mixspec.pedigrees.offspring import count_daughters
from mixspec.pedigrees.options import PedigreeOptions
from mixspec.pedigrees.pedigree import Pedigree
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
    settings: PedigreeOptions,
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
    fit = fit if isinstance(fit, Fit) else Fit.load(fit)
    if fit.status == "not_converged" or fit.info["genetic_term"] != "animal":
        raise InputError("Lists need an animal model that converged. Fit it again.")
    Publication.check_destination(out)
    weights = dict(zip(fit.traits, np.eye(len(fit.traits)), strict=True)) | _index(
        fit, listed(index, split=True)
    )
    signs = dict.fromkeys(weights, 1) | {
        _named(name, list(weights)): -1 for name in listed(reverse, split=True)
    }
    if index:
        _require_agreeing_signs(fit.traits, weights[_INDEX], signs)
    combined = {name: fit.combination(own) for name, own in weights.items()}

    reader = settings.reader()
    given = settings.read_pedigree(reader, pedigree)
    assert given is not None
    animals = pedigree_of_fit(given, reader.checksums()["pedigree"], fit)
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
        recordings = reader.read(records, "records")
        checksums = reader.checksums()["records"]
        table["herds"] = herds_of_offspring(recordings, checksums, herd, fit, animals)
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
    notes = fit.info["notes"]
    if not combined[leading][1]:
        notes.append(f"{leading} has no genetic variance, so the order of the list means nothing.")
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
        "notes": notes,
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
        trait = fit.traits.index(_named(name.strip(), fit.traits))
        if weights[trait]:
            raise InputError(f"--index has two weights for {fit.traits[trait]}. Give it one.")
        weights[trait] = float(weight)
    if terms and not (weights.any() and np.isfinite(weights).all()):
        raise InputError("--index needs finite weights, of which one at least is not 0.")
    return {_INDEX: weights} if terms else {}


def _require_agreeing_signs(traits: list[str], weights: np.ndarray, signs: dict[str, int]) -> None:
    """--reverse turns a trait's relative values, and never its weight in the index."""
    for trait, weight in zip(traits, weights, strict=True):
        if signs[_INDEX] < 0 and weight * signs[trait] > 0:
            raise InputError(
                f"With --reverse index, the list would start with the animals that are worst for "
                f"{trait}. Leave index out of --reverse, and give a negative weight to each trait "
                "for which less is better."
            )
        if signs[_INDEX] > 0 and signs[trait] < 0 and weight > 0:
            raise InputError(
                f"--reverse says that less {trait} is better, but its weight in --index is "
                f"positive, so animals with more of it would come first. Give {trait}={-weight:g}."
            )


def _base(years: list[str], pedigree: Pedigree, recorded: np.ndarray) -> tuple[np.ndarray, str]:
    if not years:
        return recorded, f"the {recorded.sum():,} animals with records"
    if len(years) > 2 or not all(map(str.isdecimal, years)):
        raise InputError("--base takes a birth year, or FIRST,LAST.")
    if int(years[0]) > int(years[-1]):
        raise InputError(f"--base takes the earlier year first: {years[-1]},{years[0]}.")
    chosen = recorded & (pedigree.born >= int(years[0])) & (pedigree.born <= int(years[-1]))
    span = " to ".join(years)
    if not chosen.any():
        raise InputError(
            f"No animal with records was born in {span}, by the year column of {pedigree.name}. "
            "Change --base."
        )
    description = f"the {chosen.sum():,} animals with records that were born in {span}"
    if undated := int(np.isnan(pedigree.born[recorded]).sum()):
        description += f" ({undated:,} recorded animals have no birth year)"
    return chosen, description
