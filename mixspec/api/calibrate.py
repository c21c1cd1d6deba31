"""The public function `calibrate`."""

from mixspec.api.arguments import option_group
from mixspec.options import calibrations, running, spectra, tables
from mixspec.options.combinations import join_rules, recipe_rules, training_rules
from mixspec.options.command import command
from mixspec.options.types import Calibration


@command(join_rules, training_rules, recipe_rules)
def calibrate(
    spectra: spectra.Spectra,
    *,
    trait: calibrations.Traits,
    records: spectra.JoinedRecords = None,
    reference: spectra.Reference = None,
    on: spectra.On = None,
    method: calibrations.Method = "pls",
    covariates: calibrations.Covariates = None,
    log: calibrations.Log = False,
    select: calibrations.Select = None,
    select_count: calibrations.SelectCount = None,
    factors: calibrations.Factors = None,
    max_factors: calibrations.MaxFactors = None,
    factor_rule: calibrations.FactorRule = "paired-se",
    pc_scores: calibrations.PcScores = None,
    region: calibrations.Region = None,
    grid: calibrations.Grid = None,
    savgol: calibrations.Savgol = None,
    gap: calibrations.Gap = None,
    snv: calibrations.Snv = False,
    msc: calibrations.Msc = False,
    emsc: calibrations.Emsc = None,
    wavelet: calibrations.Wavelet = None,
    scale: calibrations.Scale = False,
    scheme: calibrations.Scheme = "kfold",
    group: calibrations.Group = None,
    folds: calibrations.Folds = None,
    repeats: calibrations.Repeats = None,
    test_share: calibrations.TestShare = None,
    test: calibrations.Test = None,
    max_h: calibrations.MaxH = None,
    mahalanobis: calibrations.Mahalanobis = None,
    trait_sd: calibrations.TraitSd = None,
    residual_sd: calibrations.ResidualSd = None,
    residual_passes: calibrations.ResidualPasses = 2,
    extremes: calibrations.Extremes = None,
    iterations: calibrations.Iterations = 2500,
    burn_in: calibrations.BurnIn = None,
    chains: calibrations.Chains = 4,
    neighbours: calibrations.Neighbours = 100,
    min_factors: calibrations.MinFactors = 3,
    modified: calibrations.Modified = False,
    penalty: calibrations.Penalty = "mbic",
    raw_distances: calibrations.RawDistances = False,
    two_step: calibrations.TwoStep = None,
    augment: calibrations.Augment = 0,
    polynomials: calibrations.Polynomials = 17_000,
    best_features: calibrations.BestFeatures = 7_000,
    extreme_values: tables.ExtremeValues = "stop",
    keep_duplicates: tables.KeepDuplicates = False,
    keep_ruined_spectra: tables.KeepRuinedSpectra = False,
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
    seed: running.Seed = 1,
    scheduler: running.Scheduler = None,
    plots: calibrations.Plots = False,
    out: running.Out = None,
) -> Calibration:
    """Calibrate spectra to a trait or a class, and validate it.

    Preprocessing, edits, the selection of points and the choice of factors are repeated inside each
    validation split. Samples of one cow or herd are alike, so give `group` to keep them together.

    Returns
    -------
    Calibration
        The prediction equation, its validation, and each sample's held-out prediction.

    Examples
    --------
    >>> import mixspec
    >>> data = mixspec.simulate(cows=300)
    >>> calibration = mixspec.calibrate(
    ...     data.spectra, reference=data.reference, trait="bhb", region="1000-1200", factors=2
    ... )
    >>> calibration.factors
    2
    """
    arguments = dict(locals())
    import mixspec.calibration.calibrate as job

    return job.calibrate(
        spectra,
        trait=trait,
        test=test,
        plots=plots,
        scheduler=scheduler,
        out=out,
        recipe=option_group(job.Recipe, arguments),
        scheme=option_group(job.Scheme, arguments),
        screening=option_group(job.Screening, arguments),
        settings=option_group(job.SpectraOptions, arguments),
    )
