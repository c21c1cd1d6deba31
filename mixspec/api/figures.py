"""The public function `figures`."""

from mixspec.options.calibrations import SavedCalibration
from mixspec.options.command import command
from mixspec.options.types import Figure


@command()
def figures(calibration: SavedCalibration) -> dict[str, Figure]:
    """Draw a calibration's plots as matplotlib figures.

    Returns
    -------
    dict of Figure
        Those of spectra, factors, coefficients, predicted and confusion that apply to it, by name.

    Examples
    --------
    >>> import mixspec
    >>> data = mixspec.simulate(cows=300)
    >>> calibration = mixspec.calibrate(
    ...     data.spectra, reference=data.reference, trait="bhb", region="1000-1200", factors=2
    ... )
    >>> "predicted" in mixspec.figures(calibration)
    True
    """
    import mixspec.plots.calibration as job

    return job.figures(calibration)
