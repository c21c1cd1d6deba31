"""The public function `evaluate`."""

from mixspec.api.arguments import only_formula, option_group
from mixspec.options import calibrations, models, pedigrees, routes, running, spectra, tables
from mixspec.options.combinations import (
    drift_rules,
    evaluation_rules,
    join_rules,
    pedigree_rules,
    solver_rules,
)
from mixspec.options.command import command
from mixspec.options.types import Evaluation


@command(evaluation_rules, pedigree_rules, solver_rules, join_rules, drift_rules)
def evaluate(
    spectra: spectra.Spectra,
    calibration: calibrations.SavedCalibration,
    pedigree: pedigrees.Pedigree = None,
    *,
    model: routes.RouteModel,
    trait: routes.CalibratedTrait = None,
    records: spectra.JoinedRecords = None,
    reference: spectra.Reference = None,
    on: spectra.On = None,
    weights: models.Weights = None,
    residual_classes: models.ResidualClasses = None,
    matrix: models.Matrix = None,
    inverse: models.Inverse = None,
    components: routes.EarlierEvaluation = None,
    other_records: models.OtherRecords = False,
    route: routes.Route = None,
    joint: routes.Joint = False,
    validation: routes.ValidationSet = None,
    validation_model: routes.ValidationSetModel = None,
    true_bv: routes.TrueBv = None,
    top: routes.Top = 100,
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
    engine: models.Engine = "auto",
    backend: models.Backend = "auto",
    max_iterations: models.MaxIterations = 200,
    restart: models.Restart = False,
    seed: running.Seed = 1,
    out: running.Out = None,
) -> Evaluation:
    """Breeding values from spectra, by direct and indirect prediction.

    Indirect prediction (IP) fits the predicted trait. Direct prediction (DP) fits the calibration's
    factor scores together, and converts their breeding values to the trait. With `components`, only
    BLUP is run, and the records must hold nearly all of that evaluation's.

    Returns
    -------
    Evaluation
        A fit for each route in `routes`, and their `comparison`.

    Examples
    --------
    >>> import mixspec
    >>> data = mixspec.simulate(cows=300)
    >>> calibration = mixspec.calibrate(
    ...     data.spectra, reference=data.reference, trait="bhb", region="1000-1200", factors=2
    ... )
    >>> evaluation = mixspec.evaluate(
    ...     data.spectra, calibration, data.pedigree, records=data.records,
    ...     model="~ C(parity) + animal(cow) + pe(cow) + (1 | herd:date)",
    ... )
    >>> evaluation.routes["dp"].traits
    ['bhb_predicted']
    """
    arguments = dict(locals())
    import mixspec.routes.evaluate as job

    return job.evaluate(
        spectra,
        calibration,
        pedigree,
        model=only_formula(model),
        trait=trait,
        validation=validation,
        validation_model=validation_model,
        components=components,
        other_records=other_records,
        route=route,
        joint=joint,
        true_bv=true_bv,
        top=top,
        out=out,
        settings=option_group(job.EvaluateOptions, arguments),
    )
