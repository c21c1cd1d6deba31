"""The public function `predict`."""

from mixspec.api.arguments import option_group
from mixspec.options import calibrations, running, spectra, tables
from mixspec.options.combinations import drift_rules, join_rules
from mixspec.options.command import command
from mixspec.options.types import Prediction


@command(join_rules, drift_rules)
def predict(
    spectra: spectra.Spectra,
    calibration: calibrations.SavedCalibration,
    *,
    records: spectra.JoinedRecords = None,
    reference: spectra.Reference = None,
    on: spectra.On = None,
    transmittance: spectra.Transmittance = None,
    axis: spectra.Axis = "auto",
    spectral_columns: spectra.SpectralColumns = None,
    interpolate: spectra.Interpolate = False,
    replicates: spectra.Replicates = None,
    standardisation: spectra.SavedStandardisation = None,
    instrument: spectra.Instrument = None,
    date: spectra.Date = None,
    missing: tables.Missing = None,
    decimal: tables.Decimal = None,
    encoding: tables.Encoding = None,
    columns: tables.Columns = None,
    dates: tables.Dates = None,
    scheduler: running.Scheduler = None,
    out: running.OutFile = None,
) -> Prediction:
    """Predict a trait and its factor scores from spectra.

    Spectra are read as the calibration's were, unless `transmittance` says otherwise. With
    `instrument`, drift is reported by instrument and month.

    Returns
    -------
    Prediction
        Its `table` has each sample's prediction, scores, distance and outlier flag.

    Examples
    --------
    >>> import mixspec
    >>> data = mixspec.simulate(cows=300)
    >>> calibration = mixspec.calibrate(
    ...     data.spectra, reference=data.reference, trait="bhb", region="1000-1200", factors=2
    ... )
    >>> predicted = mixspec.predict(data.spectra, calibration).table
    >>> "bhb_predicted" in predicted
    True
    """
    arguments = dict(locals())
    import mixspec.calibration.predict as job

    return job.predict(
        spectra,
        calibration,
        scheduler=scheduler,
        out=out,
        settings=option_group(job.SpectraOptions, arguments),
    )
