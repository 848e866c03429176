"""Rules for numbers that leave the range of half precision."""
