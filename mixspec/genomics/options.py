"""The options of the checks of genotypes."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class GenotypeOptions:
    """`mixspec.options.genotypes` describes each field."""

    no_genotype_edits: bool = False
    min_animal_call_rate: float = 0.75
    min_snp_call_rate: float = 0.8
    min_maf: float = 0.01
    duplicate_agreement: float = 0.97
    max_parent_conflicts: float = 0.02
