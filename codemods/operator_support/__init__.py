"""Which operators each route supports, and their replacements."""
