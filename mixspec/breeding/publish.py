"""The job `publish`: a fit's breeding values as a list for a breeding programme."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from mixspec.breeding.publication import Publication, trend
from mixspec.errors import InputError, examples
from mixspec.inference.fit import Fit
from mixspec.inference.origins import herds_of_offspring, pedigree_of_fit
from mixspec.io.cells.numbers import is_number
from mixspec.io.options import provenance, saved
from mixspec.io.origin import FrameType
from mixspec.io.reading.reader import PathLike, Reader, Source
from mixspec.io.store.frames import INTEGER_IDS, were_integers
from mixspec.io.store.workbook import workbook
from mixspec.naming import option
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
    xlsx: bool = False,
    out: PathLike | None = None,
    settings: PedigreeOptions,
) -> Publication:
    """List a fit's breeding values on a genetic base, as relative values and as an index."""
    fit = _usable_fit(fit)
    Publication.check_destination(out)
    weights, signs = _weights_and_signs(fit, listed(index, split=True), listed(reverse, split=True))
    ebvs = {}
    genetic_sd = {}
    for name, trait_weights in weights.items():
        ebvs[name], genetic_sd[name] = fit.combination(trait_weights)

    reader = settings.reader()
    animals = _pedigree(fit, pedigree, reader, settings)
    table = _animal_table(fit, animals)
    if records is not None:
        recordings = reader.read(records, "records", needed=[fit.info["id_column"], herd])
        checksums = reader.checksums()["records"]
        table["herds"] = herds_of_offspring(recordings, checksums, herd, fit, animals)
    recorded = table["records"].to_numpy() > 0
    in_base, base_description = _base(listed(base, split=True), animals, recorded)

    on_base = pd.DataFrame({name: ebvs[name]["ebv"].reindex(table.index) for name in ebvs})
    base_levels = on_base[in_base].mean()
    on_base -= base_levels
    for name in ebvs:
        unit = genetic_sd[name] or np.inf  # without genetic variance, all animals are average
        table[f"{name}_ebv"] = on_base[name]
        table[f"{name}_relative"] = mean + signs[name] * sd * on_base[name] / unit
        table[f"{name}_reliability"] = ebvs[name]["reliability"]
    leading = _INDEX if index else fit.traits[0]
    thresholds = {"reliability": min_reliability, "daughters": min_daughters, "herds": min_herds}
    listing = _ranked(table, leading, thresholds)

    document = {
        "animals": len(table),
        "base": base_description,
        "base_levels": base_levels.to_dict(),
        "genetic_sd": genetic_sd,
        "relative": {"mean": mean, "sd": sd, "signs": signs},
        "index": dict(zip(fit.traits, weights[_INDEX].tolist(), strict=True)) if index else None,
        "thresholds": thresholds,
        "notes": _notes(fit, leading, genetic_sd[leading]),
        "fit_notes": fit.info["notes"],
    }
    id_type_in_fit: FrameType | None = "number" if fit.has_integer_ids else None
    if were_integers(animals.ids, animals.id_type, id_type_in_fit):
        document[INTEGER_IDS] = True
    document |= provenance(reader)
    tables = {
        "list.csv": listing,
        "list.parquet": listing,
        "trend.csv": trend(on_base, animals.born, recorded),
    }
    files = {"list.xlsx": workbook(listing, "list")} if xlsx else {}
    return saved(Publication(document, tables, _inputs=reader.paths(), _files=files), out)


def _usable_fit(source: Fit | PathLike) -> Fit:
    fit = source if isinstance(source, Fit) else Fit.load(source)
    if fit.status == "not_converged" or fit.info["genetic_term"] != "animal":
        raise InputError("Lists need an animal model that converged. Fit it again.")
    return fit.with_text_ids()


def _pedigree(fit: Fit, source: Source, reader: Reader, settings: PedigreeOptions) -> Pedigree:
    pedigree = settings.read_pedigree(reader, source)
    assert pedigree is not None
    return pedigree_of_fit(pedigree, reader.checksums()["pedigree"], fit)


def _animal_table(fit: Fit, animals: Pedigree) -> pd.DataFrame:
    """By id: each animal's sex and birth year, and its counts of records and daughters."""
    ids = pd.Index(animals.ids.to_pandas())
    parents = animals.additive.parents
    sex = animals.sex.copy()
    for side in (1, 0):  # being a dam or a sire decides where the column is silent
        is_parent = np.isin(np.arange(len(sex)), parents[:, side])
        sex[is_parent & (animals.sex < 0)] = side
    sex_labels = pd.Series(["M", "F", None], dtype="str").array
    table = pd.DataFrame({"sex": sex_labels[sex], "birth_year": animals.born}, index=ids)
    by_trait = ["trait", "observed", "fitted", "residual"]
    records = fit.fitted.drop(columns=by_trait).drop_duplicates()
    table["records"] = records["id"].value_counts().reindex(ids, fill_value=0)
    table["daughters"] = count_daughters(parents, table["records"].to_numpy() > 0)
    return table


def _ranked(table: pd.DataFrame, leading: str, thresholds: Mapping[str, float]) -> pd.DataFrame:
    """The animals that reach the thresholds, with the best for the leading trait first."""
    passing = table[f"{leading}_reliability"] >= thresholds["reliability"]
    passing &= table["daughters"] >= thresholds["daughters"]
    if "herds" in table:
        passing &= table["herds"] >= thresholds["herds"]
    ranked = table[passing].sort_values(f"{leading}_relative", ascending=False, kind="stable")
    return ranked.rename_axis("id").reset_index()


def _notes(fit: Fit, leading: str, genetic_sd: float) -> list[str]:
    """What a list's reader must know. The fit's other notes are counted, and not repeated."""
    notes = fit.ebv_warnings
    further = [note for note in fit.info["notes"] if note not in notes]
    if not genetic_sd:
        notes.append(f"{leading} has no genetic variance, so the order of the list means nothing.")
    if further:
        notes.append(
            f"The fit has {len(further)} note(s) of its own. Read them before using the list: "
            "publication.json has them as fit_notes."
        )
    return notes


def _weights_and_signs(
    fit: Fit, index_terms: list[str], reversed_names: list[str]
) -> tuple[dict[str, np.ndarray], dict[str, int]]:
    """For each trait and any index: its weights on the traits, and -1 if less is better."""
    weights = dict(zip(fit.traits, np.eye(len(fit.traits)), strict=True))
    if index_terms:
        weights[_INDEX] = _index_weights(fit.traits, index_terms)
    signs = dict.fromkeys(weights, 1)
    for name in reversed_names:
        signs[_trait_named(name, list(weights))] = -1
    if index_terms:
        _require_agreeing_signs(fit.traits, weights[_INDEX], signs)
    return weights, signs


def _trait_named(name: str, traits: list[str]) -> str:
    if name in traits:
        return name
    for trait in traits:
        if trait.casefold() == name.casefold():
            return trait
    raise InputError(
        f"{name!r} is none of the fit's traits, {examples(traits, 10)}. Name one of those."
    )


def _index_weights(traits: list[str], terms: list[str]) -> np.ndarray:
    index = option("index")
    weights = np.zeros(len(traits))
    for term in terms:
        name, _, weight = term.rpartition("=")
        if not (name and is_number(weight)) or _INDEX in traits:
            raise InputError(
                f"{index} takes TRAIT=WEIGHT, as in milk=1,fat=25, and no trait may be named index."
            )
        trait = traits.index(_trait_named(name.strip(), traits))
        if weights[trait]:
            raise InputError(f"{index} has two weights for {traits[trait]}. Give it one.")
        weights[trait] = float(weight)
    if not (weights.any() and np.isfinite(weights).all()):
        raise InputError(f"{index} needs finite weights, of which one at least is not 0.")
    return weights


def _require_agreeing_signs(traits: list[str], weights: np.ndarray, signs: dict[str, int]) -> None:
    """Reversing turns a trait's relative values, and never its weight in the index."""
    for trait, weight in zip(traits, weights, strict=True):
        if signs[_INDEX] < 0 and weight * signs[trait] > 0:
            raise InputError(
                f"With {option('reverse', _INDEX)}, the list would start with the animals that are "
                f"worst for {trait}. Leave index out of {option('reverse')}, and give a negative "
                "weight to each trait for which less is better."
            )
        if signs[_INDEX] > 0 and signs[trait] < 0 and weight > 0:
            raise InputError(
                f"{option('reverse')} says that less {trait} is better, but its weight in "
                f"{option('index')} is positive, so animals with more of it would come first. "
                f"Give {trait}={-weight:g}."
            )


def _base(years: list[str], pedigree: Pedigree, recorded: np.ndarray) -> tuple[np.ndarray, str]:
    if not years:
        return recorded, f"the {recorded.sum():,} animals with records"
    if len(years) > 2 or not all(map(str.isdecimal, years)):
        raise InputError(f"{option('base')} takes a birth year, or FIRST,LAST.")
    if int(years[0]) > int(years[-1]):
        raise InputError(f"{option('base')} takes the earlier year first: {years[-1]},{years[0]}.")
    chosen = recorded & (pedigree.born >= int(years[0])) & (pedigree.born <= int(years[-1]))
    span = " to ".join(years)
    if not chosen.any():
        raise InputError(
            f"No animal with records was born in {span}, by the year column of {pedigree.name}. "
            f"Change {option('base')}."
        )
    description = f"the {chosen.sum():,} animals with records that were born in {span}"
    if undated := int(np.isnan(pedigree.born[recorded]).sum()):
        description += f" ({undated:,} recorded animals have no birth year)"
    return chosen, description
