"""Classifiers, trained by scikit-learn and kept as plain arrays."""
