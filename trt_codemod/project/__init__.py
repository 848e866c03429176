"""The files of a user's project, their summaries and the cache."""
