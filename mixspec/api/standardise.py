"""The public function `standardise`."""

from mixspec.api.arguments import option_group
from mixspec.options import calibrations, running, spectra, tables
from mixspec.options.combinations import join_rules
from mixspec.options.command import command
from mixspec.options.types import Standardisation


@command(join_rules)
def standardise(
    spectra: spectra.Spectra,
    *,
    instrument: spectra.RingInstrument,
    master: spectra.Master,
    sample: spectra.Sample,
    date: spectra.RingDate = None,
    records: spectra.JoinedRecords = None,
    reference: spectra.Reference = None,
    on: spectra.On = None,
    valid_days: spectra.ValidDays = None,
    window: spectra.Window = 5,
    factors: spectra.WindowFactors = 2,
    region: calibrations.Region = None,
    transmittance: spectra.Transmittance = None,
    axis: spectra.Axis = "auto",
    spectral_columns: spectra.SpectralColumns = None,
    interpolate: spectra.Interpolate = False,
    replicates: spectra.Replicates = None,
    decimal: tables.Decimal = None,
    encoding: tables.Encoding = None,
    columns: tables.Columns = None,
    dates: tables.Dates = None,
    out: running.Out = None,
) -> Standardisation:
    """Learn to transfer other instruments' spectra to a master instrument.

    The method is piecewise direct standardisation, from a ring test: samples that several
    instruments measured. With `date`, each ring test holds until that instrument's next, or for
    `valid_days`.

    Returns
    -------
    Standardisation
        A transfer for each instrument and ring test, with the errors before and after it.

    Examples
    --------
    >>> import mixspec
    >>> data = mixspec.simulate(cows=300)
    >>> import pandas as pd
    >>> on_master = data.spectra.set_index("sample").iloc[:30, :40]
    >>> ring_test = pd.concat({"A": on_master, "B": 1.02 * on_master}, names=["machine"])
    >>> standardisation = mixspec.standardise(
    ...     ring_test.reset_index(), instrument="machine", master="A", sample="sample"
    ... )
    >>> standardisation.transfers["instrument"].tolist()
    ['B']
    """
    arguments = dict(locals())
    import mixspec.calibration.instruments.ring_tests as job

    del arguments["instrument"], arguments["date"]  # these are not the columns of a transfer
    settings = option_group(job.SpectraOptions, arguments)
    return job.standardise(
        spectra,
        instrument=instrument,
        master=master,
        sample=sample,
        date=date,
        valid_days=valid_days,
        window=window,
        factors=factors,
        region=region,
        out=out,
        settings=settings,
    )
