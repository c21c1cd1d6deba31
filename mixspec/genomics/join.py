"""All animals at all SNPs of several files, with one genotype for each animal."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.special import bdtrc

from mixspec.errors import InputError, examples
from mixspec.genomics import calls as packed
from mixspec.genomics.alleles import Alignment, align
from mixspec.genomics.findings import LEFT_OUT, findings, stacked
from mixspec.genomics.formats.batch import Batch
from mixspec.genomics.genotypes import Genotypes
from mixspec.io.cells.labels import in_order_of_appearance, index_of, near_misses

_MOST_DIFFERING = 0.02  # share of calls in which two samples of one animal may differ
_LEAST_CHANCE = 0.01  # of so many differences or more, at that share


def join(batches: list[Batch]) -> Genotypes:
    """It uses up the batches, whose calls it changes in place."""
    batches = [_without_repeated_snps(batch) for batch in batches]
    first = batches[0].genotypes
    all_ids = pa.concat_arrays([batch.genotypes.ids for batch in batches])
    ids = in_order_of_appearance(all_ids).levels
    if len(batches) == 1 and len(ids) == len(all_ids):
        return first

    alignment = align(batches)
    columns = [index_of(batch.genotypes.ids, ids) for batch in batches]
    _require_ids_spelt_alike(batches)
    _require_overlap(batches, alignment.rows, columns)
    merger = _Merger(len(alignment.snps), len(ids))
    for number, batch in enumerate(batches):
        merger.add(batch, number, alignment, columns[number])
    merge_edits, disagrees = merger.outcome(ids)
    if disagrees.all() or alignment.is_ambiguous.all():
        raise InputError(
            f"Nothing is left of {examples(batch.name for batch in batches)}: every animal has "
            "different calls in two of them, or no SNP's strand is known. Export them alike."
        )

    edits = [batch.genotypes.reading_edits for batch in batches]
    edits += [*alignment.edits, merge_edits]
    notes = [note for batch in batches for note in batch.genotypes.reading_notes]
    if len(batches) > 1 and not batches[0].names_alleles:
        notes.append("The genotype files name no alleles, and are taken to count the same ones.")
    joined = Genotypes(
        ids, alignment.snps, merger.calls, stacked(edits), tuple(notes), first.id_type
    )
    return joined.take(~disagrees, ~alignment.is_ambiguous, overwrite=True)


def _without_repeated_snps(batch: Batch) -> Batch:
    """Such SNPs could be matched with no other file, now or later."""
    genotypes = batch.genotypes
    names = genotypes.snps["snp"]
    repeats = names.duplicated(keep=False).to_numpy()
    if repeats.all():
        raise InputError(
            f"{batch.name} has no SNP with two alleles and a name of its own. Export it again, "
            "with a different name for each SNP."
        )
    if not repeats.any():
        return batch
    message = f"{batch.name} has several SNPs of this name."
    repeated = findings("repeated_snp", LEFT_OUT, message, snp=names[repeats])
    edits = stacked([genotypes.reading_edits, repeated])
    kept = genotypes.take(snps=~repeats, overwrite=True)
    return replace(batch, genotypes=replace(kept, reading_edits=edits))


def _require_ids_spelt_alike(batches: list[Batch]) -> None:
    earlier = batches[0].genotypes.ids
    for batch in batches[1:]:
        ids = batch.genotypes.ids
        new = np.flatnonzero(index_of(ids, earlier) < 0)
        places, twins = near_misses(ids.take(new), earlier)
        if len(places):
            row = int(new[places[0]])
            raise InputError(
                f"{batch.positions.describe(row)}: {ids[row].as_py()!r} differs from "
                f"{twins[0].as_py()!r} of an earlier file only in leading zeros, spaces or letter "
                "case. Spell them alike if they are one animal, or rename one."
            )
        earlier = pa.concat_arrays([earlier, ids.take(new)])


def _require_overlap(
    batches: list[Batch], rows: list[np.ndarray], columns: list[np.ndarray]
) -> None:
    if len(batches) == 1:
        return
    files_of_snp = np.bincount(np.concatenate(rows))
    files_of_animal = np.bincount(np.concatenate([np.unique(animals) for animals in columns]))
    for batch, snps, animals in zip(batches, rows, columns, strict=True):
        if files_of_snp[snps].max() == 1 and files_of_animal[animals].max() == 1:
            raise InputError(
                f"{batch.name} shares neither a SNP nor an animal with the other genotype files. "
                f"Its SNPs are {examples(batch.genotypes.snps['snp'], 3)}. Give each SNP the same "
                "name in all files."
            )


@dataclass(frozen=True)
class _Sample:
    """Where an animal's calls came from."""

    batch: Batch
    row: int

    def __str__(self) -> str:
        return self.batch.positions.describe(self.row)


class _Merger:
    """Gathers the calls, and compares each further sample of an animal with those before it."""

    def __init__(self, snps: int, animals: int) -> None:
        self.calls = packed.missing_calls(snps, animals)
        self._first: dict[int, _Sample] = {}
        self._repeats: list[tuple[int, _Sample, int, int]] = []  # with calls compared and differing

    def add(self, batch: Batch, number: int, alignment: Alignment, columns: np.ndarray) -> None:
        """`number` is the batch's in the alignment, and `columns` are its animals' places."""
        source = batch.genotypes.calls
        packed.swap_alleles(source, np.flatnonzero(alignment.swapped[number]))
        source_rows = np.flatnonzero(~alignment.is_ambiguous[alignment.rows[number]])
        rows = alignment.rows[number][source_rows]
        is_first = np.zeros(len(columns), bool)
        for row, animal in enumerate(columns.tolist()):
            if animal not in self._first:
                self._first[animal] = _Sample(batch, row)
                is_first[row] = True
        new = np.flatnonzero(is_first)
        packed.copy_calls(source, (source_rows, new), self.calls, (rows, columns[new]))

        # An animal may have several further samples in the file, and each round takes one.
        further = pd.Series(columns)[~is_first]
        for _, samples in further.groupby(further.groupby(further).cumcount()):
            sources = samples.index.to_numpy()
            animals = samples.to_numpy()
            compared, differing = self._merge(source, (source_rows, sources), (rows, animals))
            for k in np.flatnonzero(compared):
                sample = _Sample(batch, sources[k])
                self._repeats.append((animals[k], sample, compared[k], differing[k]))

    def _merge(
        self,
        source: np.ndarray,
        source_cells: tuple[np.ndarray, np.ndarray],
        cells: tuple[np.ndarray, np.ndarray],
    ) -> tuple[np.ndarray, np.ndarray]:
        """Fill in missing calls, and make those missing that differ.

        Returns for each animal how many calls both samples have, and how many of them differ.
        """
        source_rows, sources = source_cells
        rows, animals = cells
        compared = np.zeros(len(animals), np.int64)
        differing = np.zeros(len(animals), np.int64)
        for block in packed.row_blocks(len(rows)):
            old = packed.take_calls(self.calls, rows[block], animals)
            new = packed.take_calls(source, source_rows[block], sources)
            # Each mask has the code 01 where it holds, and times 3 it covers those calls.
            old_is_missing = old & ~(old >> 1) & packed.FOUR_MISSING
            both_called = ~old_is_missing & (~new | new >> 1) & packed.FOUR_MISSING
            changed = old ^ new
            differs = (changed | changed >> 1) & both_called
            filled = old ^ (changed & old_is_missing * 3)
            merged = (filled & ~(differs * 3)) | differs
            whole = np.arange(len(merged)), np.arange(len(animals))
            packed.copy_calls(merged, whole, self.calls, (rows[block], animals))
            compared += packed.count_missing(both_called, len(animals))
            differing += packed.count_missing(differs, len(animals))
        return compared, differing

    def outcome(self, ids: pa.Array) -> tuple[pd.DataFrame, np.ndarray]:
        """The findings, and which animals have samples that disagree."""
        disagrees = np.zeros(len(ids), bool)
        messages = []
        for animal, sample, compared, differing in self._repeats:
            first = self._first[animal]
            message = f"{differing:,} of {compared:,} calls differ between {first} and {sample}."
            messages.append(message)
            if bdtrc(differing - 1, compared, _MOST_DIFFERING) >= _LEAST_CHANCE:
                continue
            if sample.batch is first.batch:
                raise InputError(
                    f"{ids[animal].as_py()!r} is in one file twice, and {message} Remove the "
                    "wrong sample, or give each animal an id of its own."
                )
            disagrees[animal] = True
        animals = np.array([animal for animal, *_ in self._repeats], np.int64)
        shares = [differing / compared for *_, compared, differing in self._repeats]
        actions = np.where(disagrees[animals], LEFT_OUT, "merged")
        table = findings("repeated_animal", actions, messages, id=ids.take(animals), value=shares)
        return table, disagrees
