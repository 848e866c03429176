"""Measures the rules on the installed toolchain, for a profile."""
