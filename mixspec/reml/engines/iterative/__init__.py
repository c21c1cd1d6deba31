"""BLUP by conjugate gradients, and reliabilities without an inverse."""
