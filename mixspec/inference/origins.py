"""What a fit keeps of its pedigree and herds, so that a list is made from the same ones."""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from mixspec.errors import InputError
from mixspec.inference.fit import Fit
from mixspec.io.cells.labels import classes, identifiers, index_of, keys
from mixspec.io.table import Table
from mixspec.model.build import Frame
from mixspec.pedigrees.offspring import count_herds
from mixspec.pedigrees.pedigree import Pedigree

HERD = "herd"
Checksums = list[dict[str, str]]  # the name and sha256 of each file of an input


def origin_arrays(frame: Frame) -> dict[str, np.ndarray]:
    """Animals are numbered as in ebv.csv, with -1 for an unknown parent."""
    if frame.genetic != "animal":
        return {}
    animals = frame.random["animal"]
    table = frame.variables.table
    arrays = {"record_columns": np.array(table.names, str)}
    if frame.pedigree and animals.relationship is frame.pedigree.additive:
        arrays["parents"] = frame.pedigree.additive.parents.copy()
    if HERD in table:
        with suppress(InputError):  # a model that does not use the column must not stop on it
            arrays |= _herd_arrays(table, frame.rows, animals.codes[0])
    return arrays


def _herd_arrays(table: Table, rows: np.ndarray, animals: np.ndarray) -> dict[str, np.ndarray]:
    """The animal and the herd of each record used."""
    column = table[HERD]
    if pa.types.is_nested(column.values.type):
        return {}
    encoded = column.values.take(rows).dictionary_encode()
    names = keys(replace(column, values=encoded.dictionary))
    herds = encoded.indices.fill_null(-1).to_numpy()
    is_named = np.append(names.is_valid().to_numpy(zero_copy_only=False), False)
    known = is_named[herds] & (animals >= 0)
    return {
        "herd_names": np.array(names.fill_null("").to_pylist(), str),
        "record_animals": animals[known].astype(np.int32),
        "record_herds": herds[known].astype(np.int32),
    }


def _fit_ids(fit: Fit) -> pa.Array:
    return pa.array(fit.stored("ebv")["id"].unique(), pa.large_string())


def pedigree_of_fit(pedigree: Pedigree, checksums: Checksums, fit: Fit) -> Pedigree:
    """With the founders that the fit added. Any other difference means another pedigree."""
    ids = _fit_ids(fit)
    added = ids.filter(index_of(ids, pedigree.ids) < 0)
    counts = fit.info["counts"]["pedigree"]
    has_others = len(pedigree.ids) + len(added) != len(ids)
    if counts and (has_others or len(added) != counts.get("recorded_animals_added", 0)):
        raise InputError(
            f"{pedigree.name} has other animals than the fit. Give the fit's own pedigree, with "
            "its options."
        )
    if has_others:
        raise InputError(
            f"{pedigree.name} has animals that the fit's matrix lacks. Remove them from it."
        )
    if len(added):
        pedigree = pedigree.with_founders(added)
    if "parents" in fit._arrays:
        _require_same_parents(pedigree, ids, fit._arrays["parents"])
    elif counts and "record_columns" not in fit._arrays:  # before format version 3
        _require_same_files(pedigree.name, checksums, fit, "pedigree")
    return pedigree


def _require_same_parents(pedigree: Pedigree, ids: pa.Array, parents: np.ndarray) -> None:
    place = np.append(index_of(ids, pedigree.ids), -1)
    differs = (pedigree.additive.parents[place[:-1]] != place[parents]).any(axis=1)
    if differs.any():
        animal = int(differs.argmax())
        sire, dam = (_name_of(int(parent), ids) for parent in parents[animal])
        raise InputError(
            f"{pedigree.name} gives {differs.sum():,} animal(s) other parents than the fit had. "
            f"There, {ids[animal].as_py()!r} has the sire {sire} and the dam {dam}. Give the "
            "fit's own pedigree with its options, or run the fit again with this one."
        )


def _name_of(animal: int, ids: pa.Array) -> str:
    return str(ids[animal].as_py()) if animal >= 0 else "unknown"


def _digests(checksums: Checksums) -> set[str]:
    return {file["sha256"] for file in checksums}


def _require_same_files(name: str, checksums: Checksums, fit: Fit, role: str) -> None:
    """Where the fit keeps nothing else to compare with."""
    inputs = fit.info.get("inputs", {})
    if _digests(checksums) not in map(_digests, inputs.values()):
        raise InputError(
            f"{name} is not the {role} file that the fit read, by its checksum in fit.json. Give "
            "that file unchanged, or run the fit again with this one."
        )


def herds_of_offspring(
    records: Table, checksums: Checksums, herd: str, fit: Fit, pedigree: Pedigree
) -> np.ndarray:
    """For each animal, the number of herds in which its offspring have records in the fit."""
    source = records.positions.name
    animals = index_of(identifiers(records[fit.info["id_column"]]), pedigree.ids)
    herds = classes(records[herd])
    recorded_ids = fit.stored("fitted")["id"].dropna().unique()
    recorded = index_of(pa.array(recorded_ids, pa.large_string()), pedigree.ids)
    used = np.isin(animals, recorded) & (herds.codes >= 0)
    if not used.any():
        raise InputError(
            f"{source} has no {herd} for any recorded animal. Give the fit's own records."
        )
    placed = _Placements(animals[used], herds.codes[used])

    if herd.casefold() == HERD and "record_herds" in fit._arrays:
        in_fit = _placements_in_fit(fit, pedigree, herds.levels)
        herd_count = len(herds.levels)
        is_present = np.isin(in_fit.keys(herd_count), placed.keys(herd_count))
        absent = in_fit.animals[~is_present]
        placed = in_fit
    else:
        columns = fit._arrays.get("record_columns", [herd])
        if herd.casefold() in {name.casefold() for name in columns}:
            _require_same_files(source, checksums, fit, "records")
        absent = np.setdiff1d(recorded, animals)
    if len(absent):
        raise InputError(
            f"{source} lacks records that the fit used, or has them in another {herd}: those of "
            f"{len(np.unique(absent)):,} animal(s), such as "
            f"{pedigree.ids[int(absent[0])].as_py()!r}. Give the fit's own records."
        )
    return count_herds(pedigree.additive.parents, placed.animals, placed.herds)


class _Placements(NamedTuple):
    """The animal and the herd of each record, by their numbers."""

    animals: np.ndarray
    herds: np.ndarray

    def keys(self, herd_count: int) -> np.ndarray:
        """One number for each pair, with room for the herd -1."""
        return np.asarray(self.animals * (herd_count + 1) + self.herds)


def _placements_in_fit(fit: Fit, pedigree: Pedigree, herd_names: pa.Array) -> _Placements:
    """Numbered as in this pedigree and among these herds, with -1 for a herd that they lack."""
    arrays = fit._arrays
    names_in_fit = pa.array(arrays["herd_names"].tolist(), pa.large_string())
    return _Placements(
        animals=index_of(_fit_ids(fit), pedigree.ids)[arrays["record_animals"]],
        herds=index_of(names_in_fit, herd_names)[arrays["record_herds"]],
    )
