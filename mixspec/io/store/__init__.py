"""Results on disk: written whole, and opened in every later release."""
