"""The public function `fit`."""

from mixspec.api.arguments import option_group
from mixspec.options import models, pedigrees, running, tables
from mixspec.options.combinations import pedigree_rules, predicted_trait_rules, solver_rules
from mixspec.options.command import command
from mixspec.options.types import Fit


@command(pedigree_rules, solver_rules, predicted_trait_rules)
def fit(
    records: models.Records,
    pedigree: pedigrees.Pedigree = None,
    *,
    model: models.Model,
    weights: models.Weights = None,
    residual_classes: models.ResidualClasses = None,
    matrix: models.Matrix = None,
    inverse: models.Inverse = None,
    structure: models.Structure = None,
    hold: models.Hold = None,
    start: models.Start = None,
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
    max_iterations: models.MaxIterations = 200,
    restart: models.Restart = False,
    seed: running.Seed = 1,
    out: running.Out = None,
) -> Fit:
    """Estimate variance components by REML, with breeding values.

    The model may have several traits, and records may lack some of them. The result gives
    heritabilities and correlations with their standard errors.

    Returns
    -------
    Fit
        Variance components, genetic parameters, breeding values and fixed effects. Its `status`
        says whether REML converged.

    Examples
    --------
    >>> import mixspec
    >>> data = mixspec.simulate(cows=300)
    >>> model = "milk ~ C(parity) + animal(cow) + pe(cow)"
    >>> fit = mixspec.fit(data.records, data.pedigree, model=model)
    >>> fit.traits
    ['milk']
    >>> best = fit.ebv.nlargest(10, "ebv")
    """
    arguments = dict(locals())
    import mixspec.inference.mixed_model as job

    return job.fit(
        records,
        pedigree,
        model=model,
        structure=structure,
        hold=hold,
        start=start,
        out=out,
        settings=option_group(job.FitOptions, arguments),
    )
