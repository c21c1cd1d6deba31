"""`fit`."""

import functools
from typing import Any

import mixspec.inference.mixed_model as job
from mixspec.io.options import taken


@functools.wraps(job.fit)
def fit(*tables: Any, **options: Any) -> Any:
    groups: dict[str, Any] = {"settings": taken(job.FitOptions, options)}
    return job.fit(*tables, **groups, **options)
