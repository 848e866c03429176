"""Queries on syntax trees."""
