"""The upper tail of χ². Every fit needs it, and importing scipy.special slows a small one by 3%."""

import math


def chi_square_tail(df: int, statistic: float) -> float:
    """Q(a + 1, x) = Q(a, x) + xᵃe⁻ˣ / Γ(a + 1), from Q(½, x) = erfc √x or Q(0, x) = 0."""
    if not statistic > 0:
        return statistic if math.isnan(statistic) else 1.0
    x, shapes = statistic / 2, (twice / 2 for twice in range(df % 2, df, 2))
    terms = (math.exp(a * math.log(x) - x - math.lgamma(a + 1)) for a in shapes)
    return min(1.0, df % 2 * math.erfc(math.sqrt(x)) + math.fsum(terms))
