"""The rows of genotype_edits.csv: what was found in reading and checking, and what was done."""

from collections.abc import Iterable
from typing import Any

import pandas as pd
import pyarrow as pa

LEFT_OUT = "left_out"
KEPT = "kept"

_TYPES = {
    "kind": "str",
    "action": "str",
    "id": "str",
    "snp": "str",
    "value": "float64",
    "other_id": "str",
    "likely_parent": "str",
    "message": "str",
}


def findings(kind: str, action: Any, message: Any, **columns: Any) -> pd.DataFrame:
    """`columns` have a value a row. The action and the message may be one for all rows."""
    table = pd.DataFrame({name: _as_list(values) for name, values in columns.items()})
    table = table.assign(kind=kind, action=action, message=message)
    return table.reindex(columns=list(_TYPES)).astype(_TYPES)


def _as_list(values: Any) -> list[Any]:
    return values.to_pylist() if isinstance(values, pa.Array) else list(values)


def no_findings() -> pd.DataFrame:
    return pd.DataFrame(columns=list(_TYPES)).astype(_TYPES)


def stacked(tables: Iterable[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat([no_findings(), *tables], ignore_index=True)
