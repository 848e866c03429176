"""The entry point of the `trt-codemod` command."""

try:
    from trt_codemod.cli.group import main
except KeyboardInterrupt:  # The imports are most of a short run, and the group cannot handle Ctrl-C before it exists.
    import sys

    print("\nInterrupted.", file=sys.stderr)
    sys.exit(130)

__all__ = ["main"]
