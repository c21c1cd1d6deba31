"""The one table reader and writer, joins, and output folders that are never half written."""
