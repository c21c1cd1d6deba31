"""Single-trait REML of many traits that share one design."""
