"""Variance components as an input: read, checked against a model, and pooled."""
