"""Source text, edits, findings, the `Rule` type and the table of routes."""
