"""The fork server, the worker pool and task timeouts."""
