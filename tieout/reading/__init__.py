"""Parquet, CSV, TSV and xlsx files, and DataFrames, read into typed tables.

`files` finds an input's files. `parquet`, `delimited` and `workbook` each turn one into `Cells`,
and from there every format takes the same path, in `parsing`. An `extract` is then added into
pools. `reader.Reader` and `frames.FrameReader` are the ways in.
"""
