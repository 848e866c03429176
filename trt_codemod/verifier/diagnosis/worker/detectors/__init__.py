"""One detector for each cause of failure."""
