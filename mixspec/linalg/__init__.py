"""Sparse symmetric systems in blocks: ordering, factorisation, solves and the selected inverse."""
