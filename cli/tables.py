"""Rows of cells as columns, for a terminal and for Markdown."""

from collections.abc import Sequence


def align_cells(rows: Sequence[Sequence[str]]) -> list[list[str]]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [[cell.ljust(width) for cell, width in zip(row, widths, strict=True)] for row in rows]


def format_text_table(rows: Sequence[Sequence[str]]) -> list[str]:
    return ["  ".join(row).rstrip() for row in align_cells(rows)]


def format_markdown_table(rows: Sequence[Sequence[str]]) -> str:
    heading, *body = align_cells([[cell.replace("|", "\\|") for cell in row] for row in rows])
    return "\n".join(f"| {' | '.join(row)} |" for row in (heading, ["-" * len(cell) for cell in heading], *body))
