"""`genotypes`: the checks alone."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import pandas as pd

from mixspec.genomics.edits import edit_genotypes
from mixspec.genomics.findings import LEFT_OUT
from mixspec.genomics.genotypes import Genotypes, frequencies_from
from mixspec.genomics.options import GenotypeOptions
from mixspec.genomics.reading import read_genotypes
from mixspec.io.options import provenance, saved
from mixspec.io.reading.reader import PathLike, Source
from mixspec.io.store.display import Section, ShownTable, note_lines
from mixspec.io.store.frames import INTEGER_IDS, were_integers
from mixspec.io.store.result import Result, TableField
from mixspec.pedigrees.options import PedigreeOptions


class CheckedGenotypes(Result):
    """What the checks of genotypes found, and the animals and SNPs that passed them.

    Ids are integers if they were so in the DataFrame given, and otherwise text.

    Attributes
    ----------
    genotype_edits : DataFrame
        Each finding, with its animal or SNP, what was done, and any likely true parent.
    summary : DataFrame
        The number of findings of each kind.
    animals : DataFrame
        The animals that were kept, with their call rates.
    snps : DataFrame
        The SNPs that were kept, with their call rates and the frequency of the counted allele.
    """

    kind = "genotypes"
    usual_files = ("genotype_edits.csv", "summary.csv", "animals.csv", "snps.csv")

    genotype_edits = TableField(
        "Each finding, and what was done.", ids=["id", "other_id", "likely_parent"]
    )
    summary = TableField("The number of findings of each kind.")
    animals = TableField("The animals that were kept.", ids=["id"])
    snps = TableField("The SNPs that were kept.")

    def _sections(self) -> Iterator[Section]:
        counts = self._document["counts"]
        yield (
            f"Kept {counts['animals_kept']:,} of {counts['animals']:,} animals, and "
            f"{counts['snps_kept']:,} of {counts['snps']:,} SNPs."
        )
        summary = self.stored("summary")
        if len(summary):
            yield ShownTable(summary, footnote="genotype_edits.csv lists each of them.")
        yield from note_lines(self._document["notes"])


def genotypes(
    genotypes: Source,
    pedigree: Source | None,
    *,
    out: PathLike | None,
    settings: PedigreeOptions,
    checks: GenotypeOptions,
) -> CheckedGenotypes:
    """Read, join and check genotypes, against the pedigree if there is one."""
    CheckedGenotypes.check_destination(out)
    reader = settings.reader()
    checked_pedigree = settings.read_pedigree(reader, pedigree)
    given = read_genotypes(reader, genotypes)
    edited = edit_genotypes(given, checked_pedigree, checks, overwrite=True)
    kept = edited.genotypes
    tables = {
        "genotype_edits.csv": edited.edits,
        "summary.csv": _summary(edited.edits),
        "animals.csv": _animal_table(kept),
        "snps.csv": _snp_table(kept),
    }
    lost = given.reading_edits[given.reading_edits["action"] == LEFT_OUT]
    counts = {
        "animals": len(given.ids) + lost["id"].nunique(),
        "animals_kept": len(kept.ids),
        "snps": len(given.snps) + lost["snp"].nunique(),
        "snps_kept": len(kept.snps),
    }
    document: dict[str, Any] = {
        "counts": counts,
        "checks": asdict(checks),
        "notes": list(edited.notes),
    }
    pedigree_type = checked_pedigree.id_type if checked_pedigree else None
    if were_integers(given.ids, given.id_type, pedigree_type):
        document[INTEGER_IDS] = True
    result = CheckedGenotypes(document | provenance(reader), tables, _inputs=reader.paths())
    return saved(result, out)


def _summary(edits: pd.DataFrame) -> pd.DataFrame:
    return edits.groupby(["kind", "action"], sort=False).size().reset_index(name="count")


def _animal_table(genotypes: Genotypes) -> pd.DataFrame:
    ids = genotypes.ids.to_pandas()
    return pd.DataFrame({"id": ids, "call_rate": genotypes.animal_call_rates()})


def _snp_table(genotypes: Genotypes) -> pd.DataFrame:
    counts = genotypes.genotype_counts()
    rates = counts.sum(axis=1) / len(genotypes.ids)
    return genotypes.snps.assign(call_rate=rates, frequency=frequencies_from(counts))
