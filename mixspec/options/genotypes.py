"""Options for giving and checking genotypes."""

from typing import Annotated

from mixspec.naming import option
from mixspec.options.command import Call
from mixspec.options.declaration import Heading, Option
from mixspec.options.types import Table

GenotypesToCheck = Annotated[
    Table,
    Option(
        "Genotypes: PLINK's .bed or .pgen, VCF, BLUPF90's layout, or a table of 0, 1 and 2.",
        Heading.ARGUMENTS,
        repeatable=True,
    ),
]

NoGenotypeEdits = Annotated[bool, Option("Keep every SNP and animal.", Heading.GENOTYPES)]
MinAnimalCallRate = Annotated[
    float, Option("Leave out animals with a lower call rate.", Heading.GENOTYPES, limits=(0, 1))
]
MinSnpCallRate = Annotated[
    float, Option("Leave out SNPs with a lower call rate.", Heading.GENOTYPES, limits=(0, 1))
]
MinMaf = Annotated[
    float,
    Option(
        "Leave out SNPs with a lower minor allele frequency.", Heading.GENOTYPES, limits=(0, 0.5)
    ),
]
DuplicateAgreement = Annotated[
    float,
    Option(
        "Two samples are duplicates if this share of their calls agree.",
        Heading.GENOTYPES,
        limits=(0.9, 1),
    ),
]
MaxParentConflicts = Annotated[
    float,
    Option(
        "The share of SNPs at which an animal and its parent may be opposing homozygotes.",
        Heading.GENOTYPES,
        limits=(0, 1),
    ),
]

_THRESHOLDS = (
    "min_animal_call_rate", "min_snp_call_rate", "min_maf", "duplicate_agreement",
    "max_parent_conflicts",
)  # fmt: skip


def genotype_rules(call: Call) -> None:
    call.require(["max_parent_conflicts"], needs=["pedigree"])
    if call.has("no_genotype_edits"):
        call.refuse(_THRESHOLDS, f"with {option('no_genotype_edits', True)}")
