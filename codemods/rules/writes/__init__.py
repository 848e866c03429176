"""Writes into a tensor."""
