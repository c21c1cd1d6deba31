"""`pedigree`."""

import functools
from typing import Any

import mixspec.pedigrees.checked as job
from mixspec.io.options import taken


@functools.wraps(job.pedigree)
def pedigree(*tables: Any, **options: Any) -> Any:
    groups: dict[str, Any] = {"settings": taken(job.PedigreeOptions, options)}
    return job.pedigree(*tables, **groups, **options)
