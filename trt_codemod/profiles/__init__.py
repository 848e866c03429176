"""Profiles: the results of each rule's sample on a toolchain."""
