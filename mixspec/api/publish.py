"""`publish`."""

import functools
from typing import Any

import mixspec.breeding.publish as job
from mixspec.io.options import taken


@functools.wraps(job.publish)
def publish(*tables: Any, **options: Any) -> Any:
    groups: dict[str, Any] = {"settings": taken(job.PedigreeOptions, options)}
    return job.publish(*tables, **groups, **options)
