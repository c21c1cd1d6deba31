"""The public function `validate`."""

from mixspec.api.arguments import option_group
from mixspec.options import breeding, models, pedigrees, routes, running, spectra, tables
from mixspec.options.combinations import (
    pedigree_rules,
    predicted_trait_rules,
    solver_rules,
    standardisation_rules,
    validation_rules,
)
from mixspec.options.command import command
from mixspec.options.types import Validation
from mixspec.vocabulary import listed


@command(
    validation_rules, pedigree_rules, solver_rules, standardisation_rules, predicted_trait_rules
)
def validate(
    records: breeding.ValidatedRecords,
    pedigree: pedigrees.Pedigree = None,
    *,
    model: breeding.ValidatedModel,
    components: breeding.ValidatedComponents,
    from_: breeding.From,
    calibration: breeding.OptionalCalibration = None,
    trait: routes.CalibratedTrait = None,
    join: breeding.Join = None,
    on: spectra.On = None,
    weights: models.Weights = None,
    residual_classes: models.ResidualClasses = None,
    matrix: models.Matrix = None,
    inverse: models.Inverse = None,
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
    seed: running.Seed = 1,
    out: running.Out = None,
) -> Validation:
    """Check EBVs from earlier records against all records.

    This is the LR method, with standard errors and intervals under the model. With `calibration`
    and an evaluation's components, both routes are validated, and set against the later records.

    Returns
    -------
    Validation
        Bias, dispersion and accuracy of the earlier EBVs.

    Examples
    --------
    >>> import mixspec
    >>> data = mixspec.simulate(cows=300)
    >>> model = "milk ~ C(parity) + animal(cow) + pe(cow)"
    >>> fit = mixspec.fit(data.records, data.pedigree, model=model)
    >>> validation = mixspec.validate(
    ...     data.records, data.pedigree, model=model, components=fit, from_="parity=3"
    ... )
    >>> validation.lr.empty
    False
    """
    arguments = dict(locals())
    import mixspec.breeding.validate as job

    return job.validate(
        records,
        pedigree,
        model=listed(model),
        components=components,
        from_=from_,
        calibration=calibration,
        trait=trait,
        join=join,
        out=out,
        settings=option_group(job.EvaluateOptions, arguments),
    )
