"""A seeded simulator of milk recording, with known breeding values."""
