"""The figures of a calibration."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from mixspec.calibration.calibration import Calibration
from mixspec.io.reading.reader import PathLike
from mixspec.plots.style import (
    AXIS_LABEL,
    BLUE,
    GREY,
    ORANGE,
    broken_at_gaps,
    panels,
    plain,
    png,
    tick_whole_numbers,
)

_IMPORTANCE_LABELS = {"vip": "VIP", "inclusion": "Inclusion probability"}


def figures(calibration: Calibration | PathLike) -> dict[str, Figure]:
    """Draw the figures of a calibration, to show, change or save.

    Parameters
    ----------
    calibration : Calibration or path
        A result of `calibrate`, or the folder that it was saved in.

    Returns
    -------
    dict of str to matplotlib.figure.Figure
        Those of the following that apply to the calibration's method.

        - "spectra": the median training spectrum, in a band that holds 95% of the samples.
        - "factors": the cross-validated error by the number of factors.
        - "coefficients": the coefficients along the spectrum, with VIP or inclusion probabilities.
        - "predicted": predicted against observed values, for a measured trait.
        - "confusion": the confusion matrix, for classes.

    Examples
    --------
    >>> import mixspec
    >>> study = mixspec.simulate(cows=100)
    >>> calibration = mixspec.calibrate(
    ...     study.spectra, trait="bhb", reference=study.reference, factors=3
    ... )
    >>> list(mixspec.figures(calibration))
    ['spectra', 'factors', 'coefficients', 'predicted']
    """
    if not isinstance(calibration, Calibration):
        calibration = Calibration.load(calibration)
    drawn = {}
    if "spectra" in calibration.tables:
        drawn["spectra"] = _training_spectra(calibration.spectra)
    if "factor_errors" in calibration.tables:
        errors = _with_trait_column(calibration.factor_errors, calibration)
        drawn["factors"] = _errors_by_factors(errors, calibration.info["factors"])
    if "coefficient" in calibration.coefficients:
        drawn["coefficients"] = _coefficients(calibration)
    if "confusion" in calibration.tables:
        drawn["confusion"] = _confusion_matrix(calibration.confusion)
    else:
        drawn["predicted"] = _predicted_against_observed(calibration.predictions)
    return drawn


def pictures(calibration: Calibration) -> dict[str, bytes]:
    """The figures as PNG files, by their paths in a saved calibration."""
    return {f"plots/{name}.png": png(figure) for name, figure in figures(calibration).items()}


def _with_trait_column(table: pd.DataFrame, calibration: Calibration) -> pd.DataFrame:
    """Only the tables of several traits come with that column."""
    if "trait" in table:
        return table
    return table.assign(trait=calibration.response.fitted_name(calibration.trait))


def _training_spectra(table: pd.DataFrame) -> Figure:
    points = table["wavenumber"].to_numpy()
    x, median, low, high = (broken_at_gaps(points, table[column]) for column in table)
    figure, (panel,) = panels(1)
    panel.fill_between(x, low, high, color=BLUE, alpha=0.25, linewidth=0, label="95% of samples")
    panel.plot(x, median, color=BLUE, linewidth=1, label="Median")
    panel.set(xlabel=AXIS_LABEL, ylabel="Absorbance", title="Training spectra")
    panel.legend(frameon=False)
    return figure


def _errors_by_factors(table: pd.DataFrame, chosen: int) -> Figure:
    figure, axes = panels(table["trait"].nunique())
    for panel, (trait, rows) in zip(axes, table.groupby("trait", sort=False), strict=True):
        panel.plot(rows["factors"], rows["rmse"], "o-", color=BLUE, markersize=4)
        panel.axvline(chosen, color=ORANGE, linestyle="--", label=f"Used: {chosen}")
        panel.set(xlabel="Factors", ylabel="Cross-validated RMSE", title=plain(trait))
        tick_whole_numbers(panel)
        panel.legend(frameon=False)
    return figure


def _predicted_against_observed(table: pd.DataFrame) -> Figure:
    figure, axes = panels(table["trait"].nunique(), width=5, height=4.5)
    for panel, (trait, rows) in zip(axes, table.groupby("trait", sort=False), strict=True):
        for colour, (name, samples) in zip((BLUE, ORANGE), rows.groupby("set"), strict=False):
            panel.plot(
                samples["observed"], samples["predicted"], ".", color=colour, alpha=0.5, label=name
            )
        mean = rows["observed"].mean()
        panel.axline((mean, mean), slope=1, color=GREY, linewidth=1)
        panel.set(xlabel="Observed", ylabel="Predicted", title=plain(trait))
        panel.legend(frameon=False)
    return figure


def _coefficients(calibration: Calibration) -> Figure:
    """A panel for each trait's coefficients, and one for each measure of a point's importance."""
    spectral_rows = calibration.coefficients.dropna(subset="wavenumber")
    table = _with_trait_column(spectral_rows, calibration)
    by_trait = list(table.groupby("trait", sort=False))
    curves = [(f"Coefficient for {plain(trait)}", rows["coefficient"]) for trait, rows in by_trait]
    _, first_trait = by_trait[0]
    for column, label in _IMPORTANCE_LABELS.items():
        if column in table:
            curves.append((label, first_trait[column]))

    # Selected points and wavelet coefficients stand apart, so no line joins them.
    points = first_trait["wavenumber"].to_numpy()
    has_every_point = np.array_equal(points, calibration.predictor.features.steps.points)
    figure, axes = panels(len(curves), height=2.3)
    for panel, (label, values) in zip(axes, curves, strict=True):
        if has_every_point:
            x = broken_at_gaps(points, points)
            panel.plot(x, broken_at_gaps(points, values), color=BLUE, linewidth=1)
        else:
            panel.vlines(points, 0, values, color=BLUE, linewidth=1)
        reference_level = 1 if label == "VIP" else 0
        panel.axhline(reference_level, color=GREY, linewidth=0.7)
        panel.set_ylabel(label)
    axes[-1].set_xlabel(AXIS_LABEL)
    return figure


def _confusion_matrix(table: pd.DataFrame) -> Figure:
    """Of the table's last set, which is the test set if there is one."""
    last_set = table["set"].iloc[-1]
    rows = table[table["set"] == last_set]
    matrix = rows.pivot(index="observed", columns="predicted", values="samples")
    counts = matrix.to_numpy()
    figure, (panel,) = panels(1, width=5.5, height=4.5)
    panel.imshow(counts, cmap="Blues", vmin=0)
    for (row, column), count in np.ndenumerate(counts):
        colour = "white" if count > counts.max() / 2 else "black"
        panel.text(column, row, str(count), ha="center", va="center", color=colour)
    labels = [plain(name) for name in matrix.index]
    panel.set_xticks(range(len(labels)), labels, rotation=30, ha="right")
    panel.set_yticks(range(len(labels)), labels)
    panel.set(xlabel="Predicted", ylabel="Observed", title=f"Confusion matrix: {last_set}")
    return figure
