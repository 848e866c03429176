"""Per-file summaries, name resolution and reachability."""
