"""Prediction error variances without a factor of all equations."""
