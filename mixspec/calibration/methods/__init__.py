"""The regressions, classifiers and selections that a calibration can use."""
