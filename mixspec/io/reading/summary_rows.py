"""The check for a row of totals or means under a table, which would pass for a record."""

from mixspec.io.cells.labels import SUMMARY_LABEL
from mixspec.io.table import Table, matches

# Its label is looked for in so many last rows and first columns.
_SUMMARY_ROWS = 4
SUMMARY_COLUMNS = 3


def checked_for_summary(table: Table) -> Table:
    start = max(0, len(table) - _SUMMARY_ROWS)
    for column in table.columns[:SUMMARY_COLUMNS]:
        if not column.is_text:
            continue
        is_summary = matches(column.values[start:], SUMMARY_LABEL)
        if is_summary.any() and not matches(column.values[:start], SUMMARY_LABEL).any():
            raise column.error(start + is_summary.argmax(), "marks a summary row. Remove the row.")
    return table
