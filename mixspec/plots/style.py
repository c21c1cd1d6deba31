"""What all figures share. They are made without pyplot, so they need no display."""

import io

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from mixspec.spectra.axis import stretches

AXIS_LABEL = "Wavenumber or wavelength"
BLUE = "#1b6ca8"
ORANGE = "#d95f02"
GREY = "#777777"


def plain(text: str) -> str:
    """A user's text, which must not be read as mathematics."""
    return text.replace("$", r"\$")


def panels(count: int, *, width: float = 7.5, height: float = 2.9) -> tuple[Figure, list[Axes]]:
    """A figure with `count` panels one above another. Sizes are in inches, for one panel."""
    figure = Figure((width, 0.4 + height * count), layout="constrained")
    axes = list(figure.subplots(count, squeeze=False)[:, 0])
    for panel in axes:
        panel.spines[["top", "right"]].set_visible(False)
    return figure, axes


def tick_whole_numbers(panel: Axes) -> None:
    panel.xaxis.set_major_locator(MaxNLocator(integer=True))


def broken_at_gaps(points: np.ndarray, values: np.ndarray) -> np.ndarray:
    """With NaN between the stretches of the axis, so that no line crosses a gap."""
    bounds = stretches(points, np.ones(len(points), bool))
    return np.insert(np.asarray(values, float), bounds[1:-1], np.nan)


def png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=130)
    return buffer.getvalue()
