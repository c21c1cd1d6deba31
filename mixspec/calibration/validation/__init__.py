"""Held-out predictions of a calibration, and their measures."""
