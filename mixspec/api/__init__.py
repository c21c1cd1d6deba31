"""The public functions. Each takes paths or DataFrames and returns an immutable result."""
