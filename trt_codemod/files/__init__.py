"""Discovery, atomic writes, diffs and the import hook."""
