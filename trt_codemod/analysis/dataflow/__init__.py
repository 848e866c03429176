"""Queries on definitions, constants and aliases."""
