"""Figures of genetic results."""

import pandas as pd
from matplotlib.figure import Figure

from mixspec.plots.style import (
    AXIS_LABEL,
    BLUE,
    GREY,
    broken_at_gaps,
    panels,
    plain,
    tick_whole_numbers,
)

_MOST_PANELS = 6


def ratio_spectrum(table: pd.DataFrame) -> Figure:
    """Each random term's share of the variance, with one standard error either side."""
    *random_terms, _residual = table.groupby("term", sort=False)
    figure, axes = panels(len(random_terms), height=2.1)
    for panel, (term, rows) in zip(axes, random_terms, strict=True):
        points = rows["wavenumber"].to_numpy()
        x = broken_at_gaps(points, points)
        ratio = broken_at_gaps(points, rows["ratio"])
        error = broken_at_gaps(points, rows["se"].fillna(0))
        panel.fill_between(x, ratio - error, ratio + error, color=BLUE, alpha=0.25, linewidth=0)
        panel.plot(x, ratio, color=BLUE, linewidth=1)
        label = "Heritability" if term == "animal" else f"Share of {plain(term)}"
        panel.set(ylabel=label, ylim=(0, None))
    axes[-1].set_xlabel(AXIS_LABEL)
    return figure


def genetic_trend(table: pd.DataFrame) -> Figure:
    """The mean EBV of all animals by birth year, for the first few traits."""
    by_trait = table.query("group == 'all'").groupby("trait", sort=False)
    traits = list(by_trait)[:_MOST_PANELS]
    figure, axes = panels(len(traits), height=2.3)
    for panel, (trait, rows) in zip(axes, traits, strict=True):
        panel.plot(rows["birth_year"], rows["mean_ebv"], "o-", color=BLUE, markersize=4)
        panel.axhline(0, color=GREY, linewidth=0.7)
        panel.set(ylabel="Mean EBV", title=plain(trait))
        tick_whole_numbers(panel)
    axes[-1].set_xlabel("Birth year")
    return figure


def convergence(logliks: dict[str, list[float]]) -> Figure:
    """For each fit, how far each iterate's log-likelihood lay below the last."""
    figure, (panel,) = panels(1, height=2.3)
    for name, values in logliks.items():
        # A logarithmic axis cannot show a shortfall of zero.
        shortfalls = [max(values[-1] - value, 1e-9) for value in values[:-1]]
        panel.semilogy(range(1, len(values)), shortfalls, "o-", markersize=4, label=plain(name))
    panel.set(xlabel="Iterate", ylabel="Log-likelihood short")
    tick_whole_numbers(panel)
    panel.legend(frameon=False)
    return figure
