"""Parquet, CSV, TSV and xlsx files, and DataFrames, read into typed tables.

`files` finds an input's files. `parquet`, `delimited` and `workbook` each turn one into `Cells`,
and from there every format takes the same path: `parsing`, then `totals`, then `extract`.
`reader.Reader` and `frames.from_frame` are the ways in.
"""
