"""Click commands and terminal output."""
