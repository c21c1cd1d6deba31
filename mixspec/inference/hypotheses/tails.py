"""Upper tails of χ² and F. Every fit needs them, and importing scipy.special slows a small one."""

import itertools
import math

_AS_CHI_SQUARE = 1e8  # denominator degrees of freedom
_TINY, _SETTLED = 1e-300, 1e-14


def chi_square_tail(df: int, statistic: float) -> float:
    """Q(a + 1, x) = Q(a, x) + xᵃe⁻ˣ / Γ(a + 1), from Q(½, x) = erfc √x or Q(0, x) = 0."""
    if not statistic > 0:
        return statistic if math.isnan(statistic) else 1.0
    x = statistic / 2
    shapes = (twice / 2 for twice in range(df % 2, df, 2))
    terms = (math.exp(a * math.log(x) - x - math.lgamma(a + 1)) for a in shapes)
    return min(1.0, df % 2 * math.erfc(math.sqrt(x)) + math.fsum(terms))


def f_tail(df: int, den_df: float, f: float) -> float:
    """The incomplete beta function I_x(den_df / 2, df / 2), at x = den_df / (den_df + df·f)."""
    if math.isnan(f) or not den_df > 0:
        return math.nan
    if den_df > _AS_CHI_SQUARE or f <= 0:
        return chi_square_tail(df, df * f)
    a = den_df / 2
    b = df / 2
    odds = df * f / den_df  # (1 - x) / x
    x = 1 / (1 + odds)
    log_beta = math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
    front = math.exp(b * math.log(odds) - (a + b) * math.log1p(odds) - log_beta)
    if x < (a + 1) / (a + b + 2):
        return front / (a * _beta_fraction(a, b, x))
    return 1 - front / (b * _beta_fraction(b, a, odds * x))


def _beta_fraction(a: float, b: float, x: float) -> float:
    """The continued fraction 1 + d₁ / (1 + d₂ / (1 + ...)) of I_x(a, b), by Lentz's method."""
    value = upper = 1.0
    lower = 0.0
    for step in itertools.count(1):
        m = step // 2
        top = -(a + m) * (a + b + m) if step % 2 else m * (b - m)
        d = top * x / ((a + step - 1) * (a + step))
        lower = 1 / (1 + d * lower or _TINY)
        upper = 1 + d / upper or _TINY
        value *= upper * lower
        if step % 2 and not abs(upper * lower - 1) > _SETTLED:
            break
    return value
