"""Findings about a pedigree. A kind may hit millions of rows, so its text is built on demand."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mixspec.errors import InputError
from mixspec.io.origin import Positions

log = logging.getLogger(__name__)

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
        # An empty string for each finding makes one message each, even if all text is shared.
        pieces = [pc.utf8_slice_codeunits(self.ids[:limit].cast(text), 0, 0)]
        for piece in self.message:
            if isinstance(piece, str):
                pieces.append(pa.scalar(piece, text))
            else:
                pieces.append(piece[:limit].cast(text))
        separator = pa.scalar("", text)
        return pc.binary_join_element_wise(*pieces, separator, null_handling="replace")

    def lines(self, limit: int) -> list[str]:
        messages = self._messages(limit).to_pylist()
        return [f"{self.positions.describe(k)}: {text}" for k, text in enumerate(messages)]

    def table(self) -> pd.DataFrame:
        columns = {"severity": self.severity, "kind": self.kind, "id": self.ids.to_pandas()}
        messages = self._messages(len(self)).to_pandas()
        return pd.DataFrame(columns | self.positions.columns() | {"message": messages})


def problem_table(all_findings: Sequence[Findings]) -> pd.DataFrame:
    tables = [findings.table() for findings in all_findings]
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=COLUMNS)


def warn_of(all_findings: Sequence[Findings]) -> None:
    """Log the first finding of each kind."""
    for findings in all_findings:
        message = findings.lines(1)[0]
        if len(findings) > 1:
            message += f" ({len(findings) - 1:,} more like it in problems.csv)"
        log.warning("%s", message)


def stop_on_errors(all_findings: Sequence[Findings], source: str) -> None:
    errors = sum(len(findings) for findings in all_findings if findings.severity == "error")
    if not errors:
        return
    faults = "fault" if errors == 1 else "faults"
    lines = [f"{source} has {errors:,} {faults} to correct."]
    for findings in sorted(all_findings, key=lambda findings: findings.severity):
        lines += [f"  {findings.severity}: {line}" for line in findings.lines(_SHOWN)]
        if len(findings) > _SHOWN:
            lines.append(f"  ... and {len(findings) - _SHOWN:,} more of this kind.")
    raise InputError("\n".join(lines))
