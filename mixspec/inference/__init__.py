"""A fitted model in the terms of its user: components, ratios, curves and solutions."""
