"""Figures of calibrations and of genetic results."""
