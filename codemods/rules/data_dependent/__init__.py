"""Rules for code whose path or shapes depend on the values in a tensor."""
