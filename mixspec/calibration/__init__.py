"""Calibrations from spectra to a trait: PLS, its validation, and prediction."""
