"""The census of operators. docs/census.md describes the method."""
