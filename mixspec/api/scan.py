"""The public function `scan`."""

from mixspec.api.arguments import only_formula, option_group
from mixspec.options import calibrations, models, pedigrees, routes, running, spectra, tables
from mixspec.options.combinations import join_rules, pedigree_rules, standardisation_rules
from mixspec.options.command import command
from mixspec.options.types import Scan


@command(pedigree_rules, join_rules, standardisation_rules)
def scan(
    spectra: spectra.Spectra,
    pedigree: pedigrees.Pedigree = None,
    *,
    model: routes.ScanModel,
    records: spectra.JoinedRecords = None,
    reference: spectra.Reference = None,
    on: spectra.On = None,
    weights: models.Weights = None,
    region: calibrations.Region = None,
    savgol: calibrations.Savgol = None,
    keep: models.Keep = None,
    min_records: models.MinRecords = None,
    require_pedigree: models.RequirePedigree = False,
    add_founders: models.AddFounders = False,
    extreme_values: tables.ExtremeValues = "stop",
    keep_duplicates: tables.KeepDuplicates = False,
    keep_ruined_spectra: tables.KeepRuinedSpectra = False,
    pedigree_columns: pedigrees.PedigreeColumns = None,
    repair: pedigrees.Repair = False,
    monoecious: pedigrees.Monoecious = False,
    groups: pedigrees.Groups = None,
    group_years: pedigrees.GroupYears = None,
    group_size: pedigrees.GroupSize = None,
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
    backend: models.Backend = "auto",
    seed: running.Seed = 1,
    scheduler: running.Scheduler = None,
    out: running.Out = None,
) -> Scan:
    """Estimate variance ratios at every point of the spectrum.

    Each point gets a REML fit of its own. With an animal term, this gives the heritability
    spectrum.

    Returns
    -------
    Scan
        The ratios and their standard errors at each point.

    Examples
    --------
    >>> import mixspec
    >>> data = mixspec.simulate(cows=300)
    >>> scan = mixspec.scan(
    ...     data.spectra, data.pedigree, records=data.records, region="1000-1020",
    ...     model="~ C(parity) + animal(cow) + pe(cow)",
    ... )
    >>> scan.heritability.empty
    False
    """
    arguments = dict(locals())
    import mixspec.routes.scan as job

    return job.scan(
        spectra,
        pedigree,
        model=only_formula(model),
        region=region,
        savgol=savgol,
        scheduler=scheduler,
        out=out,
        settings=option_group(job.EvaluateOptions, arguments),
    )
