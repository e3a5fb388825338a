"""Keeps users' text from becoming a formula when a CSV file is opened in a spreadsheet."""

_STARTS_A_FORMULA = ("=", "+", "-", "@", "\t", "\r", "\n")


def as_text(cell: str) -> str:
    """The cell, after an apostrophe if a spreadsheet would otherwise calculate it."""
    return f"'{cell}" if cell.startswith(_STARTS_A_FORMULA) else cell
