"""Exact arithmetic on columns: whole numbers, decimals, money and text keys."""
