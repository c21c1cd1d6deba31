"""Calibrations from spectra to a trait or a class: training, validation and prediction."""
