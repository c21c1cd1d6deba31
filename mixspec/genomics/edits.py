"""The checks of genotypes, and the animals and SNPs that pass them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from mixspec.errors import InputError
from mixspec.genomics.chips import has_enough_calls
from mixspec.genomics.duplicates import find_duplicates, judge_duplicates
from mixspec.genomics.families import Families
from mixspec.genomics.findings import KEPT, LEFT_OUT, findings, stacked
from mixspec.genomics.genotypes import Genotypes, minor_frequencies_from
from mixspec.genomics.heterozygosity import Heterozygosity
from mixspec.genomics.options import GenotypeOptions
from mixspec.genomics.panel import FEWEST_SNPS, LEAST_MAF, choose_panel
from mixspec.genomics.parentage import Parentage
from mixspec.io.cells.labels import index_of
from mixspec.naming import option
from mixspec.pedigrees.pedigree import Pedigree

_MANY_ANIMALS = 0.1  # the share whose loss gets a note
_MANY_SNPS = 0.25


@dataclass(frozen=True, eq=False)
class EditedGenotypes:
    genotypes: Genotypes  # those that passed
    edits: pd.DataFrame  # genotype_edits.csv, with the findings of reading too
    notes: tuple[str, ...]


def edit_genotypes(
    genotypes: Genotypes,
    pedigree: Pedigree | None,
    options: GenotypeOptions,
    *,
    overwrite: bool = False,
) -> EditedGenotypes:
    """Check the animals, and then the SNPs on the animals that remain.

    Animals that the pedigree lacks are listed and kept. With `overwrite`, the result takes over the
    memory of `genotypes`, which must not be used again.
    """
    checker = _Checker(genotypes, pedigree, options)
    if not options.no_genotype_edits:
        checker.check_animal_call_rates()
        checker.check_identities()
        checker.check_snps()
    kept = genotypes
    if not (checker.keeps_animal.all() and checker.keeps_snp.all()):
        kept = genotypes.take(checker.keeps_animal, checker.keeps_snp, overwrite=overwrite)
    return EditedGenotypes(kept, stacked(checker.edits), tuple(checker.notes))


class _Checker:
    """Collects the findings, and which animals and SNPs are still in."""

    def __init__(
        self, genotypes: Genotypes, pedigree: Pedigree | None, options: GenotypeOptions
    ) -> None:
        self.genotypes = genotypes
        self.options = options
        self.edits = [genotypes.reading_edits]
        self.notes = list(genotypes.reading_notes)
        self.keeps_animal = np.ones(len(genotypes.ids), bool)
        self.keeps_snp = np.ones(len(genotypes.snps), bool)
        self.has_pedigree = pedigree is not None
        self.families = Families.unknown(len(genotypes.ids))
        if pedigree is not None:
            self.families = Families.from_pedigree(pedigree, genotypes.ids)
            self._list_absent(pedigree)

    def _list_absent(self, pedigree: Pedigree) -> None:
        absent = self.genotypes.ids.filter(self.families.is_absent)
        if len(absent):
            self.edits.append(findings("not_in_pedigree", KEPT, "It has no pedigree.", id=absent))
            self.notes.append(f"{len(absent):,} genotyped animal(s) are not in {pedigree.name}.")

    def _well_called(self, counts: np.ndarray) -> np.ndarray:
        """The SNPs, judged against the best one, since failed samples lower the rates of all."""
        called = counts.sum(axis=1)
        least = self.options.min_snp_call_rate
        return has_enough_calls(self.genotypes, self.keeps_animal, called, called.max(), least)

    def check_animal_call_rates(self) -> None:
        """Over the well called SNPs, so that those of another chip count against no animal."""
        least = self.options.min_animal_call_rate
        rates = self.genotypes.animal_call_rates(
            self._well_called(self.genotypes.genotype_counts())
        )
        fails = rates < least
        ids = self.genotypes.ids.filter(fails)
        message = f"Its call rate is below {least:g}."
        table = findings("animal_call_rate", LEFT_OUT, message, id=ids, value=rates[fails])
        self._edit_animals(table, "for their call rates", "min_animal_call_rate")

    def check_identities(self) -> None:
        """Duplicate samples and conflicts with parents, each of which helps to judge the other."""
        ids = self.genotypes.ids
        counts = self.genotypes.genotype_counts(self.keeps_animal)
        panel = choose_panel(self.genotypes, counts, self._well_called(counts))
        if panel.size < FEWEST_SNPS:
            self.notes.append(
                f"Duplicates and parents were not checked. That needs {FEWEST_SNPS} autosomal SNPs "
                f"with a minor allele frequency of {LEAST_MAF} or more, and there are {panel.size}."
            )
            return
        heterozygosity = Heterozygosity.measure(panel, self.keeps_animal)
        self._edit_animals(heterozygosity.findings(ids), "for their heterozygosity")
        usable = self.keeps_animal.copy()
        is_inbred = heterozygosity.is_inbred_line
        if is_inbred.any():
            self.notes.append(
                f"{is_inbred.sum():,} sample(s) are as homozygous as inbred lines. These are kept "
                "if they are alike, and are not compared with their parents."
            )
        limit = self.options.max_parent_conflicts
        parentage = Parentage.test(panel, self.families, usable, is_inbred, limit)
        if self.has_pedigree:
            tested = np.isfinite(parentage.shares).sum()
            self.notes.append(
                f"{tested:,} link(s) to a genotyped parent were tested, on {panel.size:,} SNPs."
            )
        duplicates = find_duplicates(
            panel, np.flatnonzero(usable), self.options.duplicate_agreement
        )
        table = judge_duplicates(duplicates, ids, self.families, is_inbred, parentage.confirmed())
        self._edit_animals(table, "as duplicates", "duplicate_agreement")
        table = stacked(parentage.findings(ids, usable))
        self._edit_animals(table, "for conflicts with the pedigree", "max_parent_conflicts")

    def check_snps(self) -> None:
        counts = self.genotypes.genotype_counts(self.keeps_animal)
        called = counts.sum(axis=1)
        animals = int(self.keeps_animal.sum())
        least = self.options.min_snp_call_rate
        passes = has_enough_calls(self.genotypes, self.keeps_animal, called, animals, least)
        self._edit_snps("snp_call_rate", "call rate", called / animals, passes, "min_snp_call_rate")
        minor = np.nan_to_num(minor_frequencies_from(counts))
        passes = minor >= self.options.min_maf
        self._edit_snps(
            "minor_allele_frequency", "minor allele frequency", minor, passes, "min_maf"
        )

    def _edit_animals(self, table: pd.DataFrame, reason: str, threshold: str = "") -> None:
        self.edits.append(table)
        leaving = pa.array(table["id"][table["action"] == LEFT_OUT].unique(), pa.large_string())
        self.keeps_animal[index_of(leaving, self.genotypes.ids)] = False
        loss = f"{len(leaving):,} of {len(self.keeps_animal):,} animals are left out {reason}"
        is_large = len(leaving) > _MANY_ANIMALS * len(self.keeps_animal)
        self._weigh(loss, threshold, self.keeps_animal, is_large)

    def _edit_snps(
        self, kind: str, measure: str, values: np.ndarray, passes: np.ndarray, threshold: str
    ) -> None:
        least = getattr(self.options, threshold)
        fails = self.keeps_snp & ~passes
        names = self.genotypes.snps["snp"][fails]
        message = f"Its {measure} is below {least:g}."
        self.edits.append(findings(kind, LEFT_OUT, message, snp=names, value=values[fails]))
        self.keeps_snp &= ~fails
        loss = f"{len(names):,} of {len(fails):,} SNPs are left out for their {measure}"
        self._weigh(loss, threshold, self.keeps_snp, len(names) > _MANY_SNPS * len(fails))

    def _weigh(self, loss: str, threshold: str, keeps: np.ndarray, is_large: bool) -> None:
        """Stop if nothing remains, and make a note of a large loss."""
        change = f", or change {option(threshold)}" if threshold else ""
        keep_all = option("no_genotype_edits", True)
        remedy = f"Check the files{change}, or keep everything with {keep_all}."
        if not keeps.any():
            raise InputError(f"{loss}, and none remains. {remedy}")
        if is_large:
            self.notes.append(f"{loss}. {remedy}")
