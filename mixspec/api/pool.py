"""`pool`."""

import functools
from typing import Any

import mixspec.inference.components.pool as job
from mixspec.io.options import taken


@functools.wraps(job.pool)
def pool(*tables: Any, **options: Any) -> Any:
    groups: dict[str, Any] = {"settings": taken(job.ReadOptions, options)}
    return job.pool(*tables, **groups, **options)
