"""From a formula and tables to design matrices: edits, terms, rank and missing patterns."""
