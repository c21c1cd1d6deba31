"""Figures of genetic results."""

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from mixspec.plots.style import AXIS, MAIN, MUTED, broken_at_gaps, panels, plain

_MOST_PANELS = 6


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


def genetic_trend(table: pd.DataFrame) -> Figure:
    traits = list(table.query("group == 'all'").groupby("trait", sort=False))[:_MOST_PANELS]
    figure, axes = panels(len(traits), height=2.3)
    for panel, (trait, rows) in zip(axes, traits, strict=True):
        panel.plot(rows["birth_year"], rows["mean_ebv"], "o-", color=MAIN, markersize=4)
        panel.axhline(0, color=MUTED, linewidth=0.7)
        panel.set(ylabel="Mean EBV", title=plain(trait))
        panel.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes[-1].set_xlabel("Birth year")
    return figure


def convergence(logliks: dict[str, list[float]]) -> Figure:
    """How far each iterate's log-likelihood lay below the last."""
    figure, (panel,) = panels(1, height=2.3)
    for name, values in logliks.items():
        gaps = [max(values[-1] - value, 1e-9) for value in values[:-1]]
        panel.semilogy(range(1, len(values)), gaps, "o-", markersize=4, label=plain(name))
    panel.set(xlabel="Iterate", ylabel="Log-likelihood short")
    panel.xaxis.set_major_locator(MaxNLocator(integer=True))
    panel.legend(frameon=False)
    return figure
