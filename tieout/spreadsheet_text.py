"""Keeps users' text from becoming a formula when a CSV file is opened in a spreadsheet."""

_STARTS_A_FORMULA = ("=", "+", "-", "@", "\t", "\r", "\n")


def escape_formula(cell: str) -> str:
    """Returns the cell, after an apostrophe if a spreadsheet would otherwise calculate it."""
    return f"'{cell}" if cell.startswith(_STARTS_A_FORMULA) else cell
