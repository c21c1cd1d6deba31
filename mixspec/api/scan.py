"""`scan`."""

import functools
from typing import Any

import mixspec.routes.scan as job
from mixspec.io.options import taken


@functools.wraps(job.scan)
def scan(*tables: Any, **options: Any) -> Any:
    groups: dict[str, Any] = {"settings": taken(job.EvaluateOptions, options)}
    return job.scan(*tables, **groups, **options)
