"""`validate`."""

import functools
from typing import Any

import mixspec.breeding.validate as job
from mixspec.io.options import taken


@functools.wraps(job.validate)
def validate(*tables: Any, **options: Any) -> Any:
    groups: dict[str, Any] = {"settings": taken(job.EvaluateOptions, options)}
    return job.validate(*tables, **groups, **options)
