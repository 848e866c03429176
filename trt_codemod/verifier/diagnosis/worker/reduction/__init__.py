"""Builds smaller models that reproduce a failure."""
