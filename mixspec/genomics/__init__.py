"""Genotypes: reading, joining and checking them, at two bits a call."""
