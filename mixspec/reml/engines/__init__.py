"""The ways to solve a mixed model, and the choice between them."""
