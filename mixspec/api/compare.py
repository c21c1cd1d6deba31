"""`compare`."""

import functools
from typing import Any

import mixspec.calibration.compare as job
from mixspec.io.options import taken


@functools.wraps(job.compare)
def compare(*tables: Any, **options: Any) -> Any:
    groups: dict[str, Any] = {
        "common": {k: options.pop(k) for k in (job._OPTIONS | {"seed"}) & options.keys()},
        "scheme": taken(job.Scheme, options),
        "screening": taken(job.Screening, options),
        "settings": taken(job.SpectraOptions, options),
    }
    return job.compare(*tables, **groups, **options)
