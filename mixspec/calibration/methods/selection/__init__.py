"""Choosing spectral points within a training set. Classes come as 0/1 columns."""
