"""The public function `publish`."""

from mixspec.api.arguments import option_group
from mixspec.options import breeding, pedigrees, running, tables
from mixspec.options.combinations import pedigree_rules, publication_rules
from mixspec.options.command import command
from mixspec.options.types import Publication


@command(publication_rules, pedigree_rules)
def publish(
    fit: breeding.PublishedFit,
    pedigree: breeding.FitPedigree,
    *,
    records: breeding.FitRecords = None,
    herd: breeding.Herd = "herd",
    base: breeding.Base = None,
    index: breeding.Index = None,
    mean: breeding.Mean = 100,
    sd: breeding.Sd = 12,
    reverse: breeding.Reverse = None,
    min_reliability: breeding.MinReliability = 0,
    min_daughters: breeding.MinDaughters = 0,
    min_herds: breeding.MinHerds = 0,
    xlsx: breeding.Xlsx = False,
    pedigree_columns: pedigrees.PedigreeColumns = None,
    repair: pedigrees.Repair = False,
    monoecious: pedigrees.Monoecious = False,
    groups: pedigrees.Groups = None,
    group_years: pedigrees.GroupYears = None,
    group_size: pedigrees.GroupSize = None,
    decimal: tables.Decimal = None,
    encoding: tables.Encoding = None,
    columns: tables.Columns = None,
    dates: tables.Dates = None,
    out: running.Out = None,
) -> Publication:
    """List a fit's breeding values for a breeding programme.

    They are put on a genetic base, and given as relative values and as any selection index.

    Returns
    -------
    Publication
        The `list` of animals, best first, and the genetic `trend`.

    Examples
    --------
    >>> import mixspec
    >>> data = mixspec.simulate(cows=300)
    >>> model = "milk ~ C(parity) + animal(cow) + pe(cow)"
    >>> fit = mixspec.fit(data.records, data.pedigree, model=model)
    >>> publication = mixspec.publish(fit, data.pedigree, min_daughters=5)
    >>> publication.list["milk_relative"].is_monotonic_decreasing
    True
    """
    arguments = dict(locals())
    import mixspec.breeding.publish as job

    return job.publish(
        fit,
        pedigree,
        records=records,
        herd=herd,
        base=base,
        index=index,
        mean=mean,
        sd=sd,
        reverse=reverse,
        min_reliability=min_reliability,
        min_daughters=min_daughters,
        min_herds=min_herds,
        xlsx=xlsx,
        out=out,
        settings=option_group(job.PedigreeOptions, arguments),
    )
