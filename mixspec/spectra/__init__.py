"""Spectra: their axis, reading them from tables, regions and preprocessing."""
