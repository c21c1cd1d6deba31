"""The public function `genotypes`."""

from mixspec.api.arguments import option_group
from mixspec.options.combinations import pedigree_rules
from mixspec.options.command import command
from mixspec.options.genotypes import (
    DuplicateAgreement,
    GenotypesToCheck,
    MaxParentConflicts,
    MinAnimalCallRate,
    MinMaf,
    MinSnpCallRate,
    NoGenotypeEdits,
    genotype_rules,
)
from mixspec.options.pedigrees import (
    Groups,
    GroupSize,
    GroupYears,
    Monoecious,
    Pedigree,
    PedigreeColumns,
    Repair,
)
from mixspec.options.running import Out
from mixspec.options.tables import Columns, Dates, Encoding
from mixspec.options.types import CheckedGenotypes


@command(pedigree_rules, genotype_rules)
def genotypes(
    genotypes: GenotypesToCheck,
    pedigree: Pedigree = None,
    *,
    no_genotype_edits: NoGenotypeEdits = False,
    min_animal_call_rate: MinAnimalCallRate = 0.75,
    min_snp_call_rate: MinSnpCallRate = 0.8,
    min_maf: MinMaf = 0.01,
    duplicate_agreement: DuplicateAgreement = 0.97,
    max_parent_conflicts: MaxParentConflicts = 0.02,
    pedigree_columns: PedigreeColumns = None,
    repair: Repair = False,
    monoecious: Monoecious = False,
    groups: Groups = None,
    group_years: GroupYears = None,
    group_size: GroupSize = None,
    encoding: Encoding = None,
    columns: Columns = None,
    dates: Dates = None,
    out: Out = None,
) -> CheckedGenotypes:
    """Check genotypes: call rates, allele frequencies, duplicates and parents.

    Several files are joined by the names of SNPs and their alleles. With a pedigree, each animal is
    compared with its genotyped parents, and the likely true parent is named where they conflict.

    Returns
    -------
    CheckedGenotypes
        Every finding, and the animals and SNPs that passed.

    Examples
    --------
    >>> import mixspec
    >>> import pandas as pd
    >>> calls = pd.DataFrame({"id": [1, 2, 3], "a": [0, 1, 2], "b": [2, 2, 2], "c": [1, 0, 0]})
    >>> mixspec.genotypes(calls).genotype_edits[["kind", "snp"]].to_numpy().tolist()
    [['minor_allele_frequency', 'b']]
    """
    arguments = dict(locals())
    import mixspec.genomics.checked as job

    settings = option_group(job.PedigreeOptions, arguments)
    checks = option_group(job.GenotypeOptions, arguments)
    return job.genotypes(genotypes, pedigree, out=out, settings=settings, checks=checks)
