"""Tests of fixed effects and of variance components."""
