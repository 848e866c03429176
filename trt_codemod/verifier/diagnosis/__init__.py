"""Finds the line and the cause behind a failure."""
