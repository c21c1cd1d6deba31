"""`standardise`."""

import functools
from typing import Any

import mixspec.calibration.instruments.ring_tests as job
from mixspec.io.options import taken


@functools.wraps(job.standardise)
def standardise(*tables: Any, **options: Any) -> Any:
    groups: dict[str, Any] = {"settings": taken(job.SpectraOptions, options)}
    return job.standardise(*tables, **groups, **options)
