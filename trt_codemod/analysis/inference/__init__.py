"""Abstract interpretation of function bodies."""
