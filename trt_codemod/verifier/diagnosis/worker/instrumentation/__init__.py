"""Records operator calls, stacks and intermediate values."""
