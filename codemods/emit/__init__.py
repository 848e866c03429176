"""Loads helpers and builds the calls that fixes emit."""
