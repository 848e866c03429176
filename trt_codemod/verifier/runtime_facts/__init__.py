"""Observes dtypes, ranks and sizes while a model runs."""
