"""Turns a period's tables and the settings into the data that is reconciled."""
