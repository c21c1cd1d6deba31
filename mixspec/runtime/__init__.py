"""Threads, memory, clusters, compilation and vector lanes."""
