"""Findings about a pedigree. A kind may hit millions of rows, so its text is built on demand."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mixspec.errors import InputError
from mixspec.io.origin import Positions

COLUMNS = ["severity", "kind", "id", "file", "line", "message"]
_SHOWN = 25  # findings of one kind in a message


@dataclass(frozen=True, eq=False)
class Findings:
    severity: str  # error, warning or repaired
    kind: str
    ids: pa.Array
    positions: Positions
    message: tuple[str | pa.Array, ...]  # pieces: shared text, or one value a finding

    def __len__(self) -> int:
        return len(self.ids)

    def _messages(self, limit: int) -> pa.Array:
        text = pa.large_string()
        pieces = [
            pa.scalar(piece, text) if isinstance(piece, str) else piece[:limit].cast(text)
            for piece in (self.ids, *self.message, "")
        ]
        pieces[0] = pc.utf8_slice_codeunits(pieces[0], 0, 0)  # one message a finding
        return pc.binary_join_element_wise(*pieces, null_handling="replace")

    def lines(self, limit: int) -> list[str]:
        messages = self._messages(limit).to_pylist()
        return [f"{self.positions.describe(k)}: {text}" for k, text in enumerate(messages)]

    def table(self) -> pd.DataFrame:
        columns = {"severity": self.severity, "kind": self.kind, "id": self.ids.to_pandas()}
        messages = self._messages(len(self)).to_pandas()
        return pd.DataFrame(columns | self.positions.columns() | {"message": messages})


def problem_table(found: Sequence[Findings]) -> pd.DataFrame:
    tables = [findings.table() for findings in found]
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=COLUMNS)


def stop_on_errors(found: Sequence[Findings], source: str) -> None:
    errors = sum(len(findings) for findings in found if findings.severity == "error")
    if not errors:
        return
    lines = [f"{source} has {errors:,} fault{'s' * (errors > 1)} to correct."]
    for findings in sorted(found, key=lambda findings: findings.severity):
        lines += [f"  {findings.severity}: {line}" for line in findings.lines(_SHOWN)]
        if len(findings) > _SHOWN:
            lines.append(f"  ... and {len(findings) - _SHOWN:,} more of this kind.")
    raise InputError("\n".join(lines))
