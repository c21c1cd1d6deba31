"""Pedigrees: reading and checks, ordering, inbreeding, A⁻¹ and A·v."""
