"""The covariance between the levels of a random term: independent, additive or given."""
