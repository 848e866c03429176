"""Recipes: a small model for each rule, and real models."""
