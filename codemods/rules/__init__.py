"""The rules, one to a file, by family."""
