"""Rules for sizes that an export would freeze or lose."""
