"""Applies edits to source text."""
