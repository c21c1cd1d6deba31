"""Standardising several instruments, and following their drift."""
