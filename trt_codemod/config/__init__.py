"""Options, and how they are read from the command line and from TOML."""
