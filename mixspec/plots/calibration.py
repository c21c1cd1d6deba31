"""The figures of a calibration."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from mixspec.calibration.calibration import Calibration
from mixspec.io.reading.reader import PathLike
from mixspec.plots.style import AXIS, MAIN, MUTED, SECOND, broken_at_gaps, panels, plain, png

_BY_POINT = {"coefficient": "Coefficient", "vip": "VIP", "inclusion": "Inclusion probability"}


def figures(calibration: Calibration | PathLike) -> dict[str, Figure]:
    """Matplotlib figures by name: those of spectra, factors, predicted, coefficients and
    confusion that apply to this calibration."""
    if not isinstance(calibration, Calibration):
        calibration = Calibration.load(calibration)
    found = {}
    if "spectra" in calibration.tables:
        found["spectra"] = _spectra(calibration.spectra)
    if "factor_errors" in calibration.tables:
        found["factors"] = _factors(
            _named(calibration.factor_errors, calibration), calibration.info["factors"]
        )
    if "coefficient" in calibration.coefficients:
        found["coefficients"] = _coefficients(calibration)
    if "confusion" in calibration.tables:
        return found | {"confusion": _confusion(calibration.confusion)}
    return found | {"predicted": _predicted(calibration.predictions)}


def pictures(calibration: Calibration) -> dict[str, bytes]:
    return {f"plots/{name}.png": png(figure) for name, figure in figures(calibration).items()}


def _named(table: pd.DataFrame, calibration: Calibration) -> pd.DataFrame:
    return (
        table
        if "trait" in table
        else table.assign(trait=calibration.response.fitted_name(calibration.trait))
    )


def _spectra(table: pd.DataFrame) -> Figure:
    figure, (panel,) = panels(1)
    x, median, low, high = (
        broken_at_gaps(table["wavenumber"].to_numpy(), table[name]) for name in table
    )
    panel.fill_between(x, low, high, color=MAIN, alpha=0.25, linewidth=0, label="95% of samples")
    panel.plot(x, median, color=MAIN, linewidth=1, label="Median")
    panel.set(xlabel=AXIS, ylabel="Absorbance", title="Training spectra")
    panel.legend(frameon=False)
    return figure


def _factors(table: pd.DataFrame, chosen: int) -> Figure:
    figure, axes = panels(table["trait"].nunique())
    for panel, (trait, rows) in zip(axes, table.groupby("trait", sort=False), strict=True):
        panel.plot(rows["factors"], rows["rmse"], "o-", color=MAIN, markersize=4)
        panel.axvline(chosen, color=SECOND, linestyle="--", label=f"Used: {chosen}")
        panel.set(xlabel="Factors", ylabel="Cross-validated RMSE", title=plain(trait))
        panel.xaxis.set_major_locator(MaxNLocator(integer=True))
        panel.legend(frameon=False)
    return figure


def _predicted(table: pd.DataFrame) -> Figure:
    figure, axes = panels(table["trait"].nunique(), 5, 4.5)
    for panel, (trait, rows) in zip(axes, table.groupby("trait", sort=False), strict=True):
        for colour, (name, part) in zip((MAIN, SECOND), rows.groupby("set"), strict=False):
            panel.plot(
                part["observed"], part["predicted"], ".", color=colour, alpha=0.5, label=name
            )
        panel.axline((rows["observed"].mean(),) * 2, slope=1, color=MUTED, linewidth=1)
        panel.set(xlabel="Observed", ylabel="Predicted", title=plain(trait))
        panel.legend(frameon=False)
    return figure


def _coefficients(calibration: Calibration) -> Figure:
    table, features = (
        _named(calibration.coefficients.dropna(subset="wavenumber"), calibration),
        calibration.predictor.features,
    )
    by_trait = list(table.groupby("trait", sort=False))
    curves = [(f"Coefficient for {plain(trait)}", rows["coefficient"]) for trait, rows in by_trait]
    curves += [
        (_BY_POINT[name], by_trait[0][1][name]) for name in ("vip", "inclusion") if name in table
    ]
    figure, axes = panels(len(curves), height=2.3)
    points = by_trait[0][1]["wavenumber"].to_numpy()
    whole = np.array_equal(points, features.steps.points)
    for panel, (label, values) in zip(axes, curves, strict=True):
        if whole:
            panel.plot(
                broken_at_gaps(points, points),
                broken_at_gaps(points, values),
                color=MAIN,
                linewidth=1,
            )
        else:
            panel.vlines(points, 0, values, color=MAIN, linewidth=1)
        panel.axhline(label == "VIP", color=MUTED, linewidth=0.7)
        panel.set_ylabel(label)
    axes[-1].set_xlabel(AXIS)
    return figure


def _confusion(table: pd.DataFrame) -> Figure:
    name = table["set"].iloc[-1]
    matrix = table[table["set"] == name].pivot(
        index="observed", columns="predicted", values="samples"
    )
    figure, (panel,) = panels(1, 5.5, 4.5)
    counts = matrix.to_numpy()
    panel.imshow(counts, cmap="Blues", vmin=0)
    for (row, column), count in np.ndenumerate(counts):
        panel.text(
            column,
            row,
            str(count),
            ha="center",
            va="center",
            color="w" if count > counts.max() / 2 else "k",
        )
    labels = list(map(plain, matrix.index))
    panel.set_xticks(range(len(labels)), labels, rotation=30, ha="right")
    panel.set_yticks(range(len(labels)), labels)
    panel.set(xlabel="Predicted", ylabel="Observed", title=f"Confusion matrix: {name}")
    return figure
