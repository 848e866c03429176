"""Recipes, inputs, precisions and module state."""
