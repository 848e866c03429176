"""The original and the rewritten version of a model's source."""
