"""Formats edited statements in the style of their project."""
