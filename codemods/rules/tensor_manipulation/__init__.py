"""Operators that split, join, pad or reshape."""
