"""Arithmetic on ints, masks and Python numbers."""
