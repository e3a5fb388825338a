"""Reports over several periods: statements for units, quality over time, and tables for other
tools."""
