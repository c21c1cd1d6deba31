"""Figures of genetic results."""

import pandas as pd
from matplotlib.figure import Figure

from mixspec.report.figures import AXIS, MAIN, broken_at_gaps, panels, plain


def ratio_spectrum(table: pd.DataFrame) -> Figure:
    """Each random term's share of the variance, with one standard error either side."""
    terms = list(table.groupby("term", sort=False))[:-1]
    figure, axes = panels(len(terms), height=2.1)
    for panel, (term, rows) in zip(axes, terms, strict=True):
        points = rows["wavenumber"].to_numpy()
        x, ratio, error = (
            broken_at_gaps(points, v) for v in (points, rows["ratio"], rows["se"].fillna(0))
        )
        panel.fill_between(x, ratio - error, ratio + error, color=MAIN, alpha=0.25, linewidth=0)
        panel.plot(x, ratio, color=MAIN, linewidth=1)
        panel.set(
            ylabel="Heritability" if term == "animal" else f"Share of {plain(term)}", ylim=(0, None)
        )
    axes[-1].set_xlabel(AXIS)
    return figure
