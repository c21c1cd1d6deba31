"""Bayes RR, Bayes A and Bayes B, with the default priors of BGLR."""
