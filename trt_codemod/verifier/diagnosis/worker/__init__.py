"""Diagnosis code that runs in worker processes, with torch."""
