"""Labelled results of a fit, and direct against indirect prediction."""
