"""Reads through a subscript."""
