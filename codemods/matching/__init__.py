"""Patterns that rules of several families match."""
