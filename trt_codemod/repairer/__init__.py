"""The search behind `repair`: compile, diagnose, try candidate fixes, and minimise the result."""
