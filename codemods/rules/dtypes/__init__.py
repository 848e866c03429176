"""Dtypes and their ranges."""
