"""What a breeding programme takes from a fit: lists, and their validation."""
