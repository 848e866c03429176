"""Operators that a route lacks or converts wrongly."""
