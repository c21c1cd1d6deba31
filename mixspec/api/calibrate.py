"""`calibrate`."""

import functools
from typing import Any

import mixspec.calibration.calibrate as job
from mixspec.io.options import taken


@functools.wraps(job.calibrate)
def calibrate(*tables: Any, **options: Any) -> Any:
    groups: dict[str, Any] = {
        "recipe": taken(job.Recipe, options),
        "scheme": taken(job.Scheme, options),
        "screening": taken(job.Screening, options),
        "settings": taken(job.SpectraOptions, options),
    }
    return job.calibrate(*tables, **groups, **options)
