"""Parses one cell: a number, a date, a key, a currency or a side."""
