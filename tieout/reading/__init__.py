"""Parquet, CSV, TSV and xlsx files, and DataFrames, read into typed tables.

`on_disk.FileReader` and `in_memory.FrameReader` are the ways in. `paths` finds an input's files.
`parquet`, `delimited` and `xlsx` each turn one into `Cells`, and from there every format takes the
same path, in `parsing`. An `extract` is then added into pools.
"""
