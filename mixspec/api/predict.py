"""`predict`."""

import functools
from typing import Any

import mixspec.calibration.predict as job
from mixspec.io.options import taken


@functools.wraps(job.predict)
def predict(*tables: Any, **options: Any) -> Any:
    groups: dict[str, Any] = {"settings": taken(job.SpectraOptions, options)}
    return job.predict(*tables, **groups, **options)
