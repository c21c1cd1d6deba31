"""The public function `pedigree`."""

from mixspec.api.arguments import option_group
from mixspec.options.combinations import pedigree_rules
from mixspec.options.command import command
from mixspec.options.pedigrees import (
    Groups,
    GroupSize,
    GroupYears,
    Monoecious,
    PedigreeColumns,
    PedigreeToCheck,
    Repair,
)
from mixspec.options.running import Out
from mixspec.options.tables import Columns, Dates, Decimal, Encoding
from mixspec.options.types import CheckedPedigree


@command(pedigree_rules)
def pedigree(
    pedigree: PedigreeToCheck,
    *,
    pedigree_columns: PedigreeColumns = None,
    repair: Repair = False,
    monoecious: Monoecious = False,
    groups: Groups = None,
    group_years: GroupYears = None,
    group_size: GroupSize = None,
    decimal: Decimal = None,
    encoding: Encoding = None,
    columns: Columns = None,
    dates: Dates = None,
    out: Out = None,
) -> CheckedPedigree:
    """Check a pedigree, and compute inbreeding and the inverse of A.

    All faults are listed together, and the animals are put in an order with parents first.

    Returns
    -------
    CheckedPedigree
        Inbreeding coefficients, any problems, the ordered pedigree and A⁻¹.

    Examples
    --------
    >>> import mixspec
    >>> import pandas as pd
    >>> animals = pd.DataFrame({"id": [1, 2, 3, 4], "sire": [0, 0, 1, 1], "dam": [0, 0, 2, 3]})
    >>> mixspec.pedigree(animals).inbreeding["inbreeding"].tolist()
    [0.0, 0.0, 0.0, 0.25]
    """
    arguments = dict(locals())
    import mixspec.pedigrees.checked as job

    return job.pedigree(pedigree, out=out, settings=option_group(job.PedigreeOptions, arguments))
