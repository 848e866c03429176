"""Runs rules over files, and repeats until no fix uncovers another finding."""
