"""The public function `blup`."""

from mixspec.api.arguments import option_group
from mixspec.options import models, pedigrees, running, tables
from mixspec.options.combinations import pedigree_rules, predicted_trait_rules, solver_rules
from mixspec.options.command import command
from mixspec.options.types import Fit


@command(pedigree_rules, solver_rules, predicted_trait_rules)
def blup(
    records: models.Records,
    pedigree: pedigrees.Pedigree = None,
    *,
    model: models.Model,
    components: models.Components,
    other_records: models.OtherRecords = False,
    weights: models.Weights = None,
    residual_classes: models.ResidualClasses = None,
    matrix: models.Matrix = None,
    inverse: models.Inverse = None,
    at: models.At = None,
    sum_over: models.SumOver = None,
    wald: models.Wald = False,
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
    missing: tables.Missing = None,
    decimal: tables.Decimal = None,
    encoding: tables.Encoding = None,
    columns: tables.Columns = None,
    dates: tables.Dates = None,
    engine: models.Engine = "auto",
    backend: models.Backend = "auto",
    seed: running.Seed = 1,
    out: running.Out = None,
) -> Fit:
    """Predict breeding values from given variance components.

    The covariance matrices may be singular. A fit's components bring their curve limits, weights
    and residual classes.

    Returns
    -------
    Fit
        Breeding values with their reliabilities, and fixed effects.

    Examples
    --------
    >>> import mixspec
    >>> data = mixspec.simulate(cows=300)
    >>> model = "milk ~ C(parity) + animal(cow) + pe(cow)"
    >>> fit = mixspec.fit(data.records, data.pedigree, model=model)
    >>> blup = mixspec.blup(data.records, data.pedigree, model=model, components=fit)
    >>> blup.status
    'given'
    """
    arguments = dict(locals())
    import mixspec.inference.mixed_model as job

    return job.blup(
        records,
        pedigree,
        model=model,
        components=components,
        other_records=other_records,
        out=out,
        settings=option_group(job.FitOptions, arguments),
    )
