"""`blup`."""

import functools
from typing import Any

import mixspec.inference.mixed_model as job
from mixspec.io.options import taken


@functools.wraps(job.blup)
def blup(*tables: Any, **options: Any) -> Any:
    groups: dict[str, Any] = {"settings": taken(job.FitOptions, options)}
    return job.blup(*tables, **groups, **options)
