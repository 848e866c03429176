"""Places helper functions in a user's files."""
