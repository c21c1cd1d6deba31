"""`evaluate`."""

import functools
from typing import Any

import mixspec.routes.evaluate as job
from mixspec.io.options import taken


@functools.wraps(job.evaluate)
def evaluate(*tables: Any, **options: Any) -> Any:
    groups: dict[str, Any] = {"settings": taken(job.EvaluateOptions, options)}
    return job.evaluate(*tables, **groups, **options)
