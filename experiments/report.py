"""Prints results."""

from collections.abc import Iterable, Sequence


def print_row(*cells: object) -> None:
    """One tab-separated row, with four significant digits."""
    print(*(f"{cell:.4g}" if isinstance(cell, float) else cell for cell in cells), sep="\t", flush=True)


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """A Markdown table, for the manual."""
    lines = (f"| {' | '.join(cells)} |" for cells in (header, ["---"] * len(header), *rows))
    print("", *lines, "", sep="\n", flush=True)
