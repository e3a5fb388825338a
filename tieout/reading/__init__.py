"""Parquet, CSV, TSV and xlsx files, and DataFrames, read into typed tables.

`on_disk.FileReader`, `queried.QueryReader` and `in_memory.FrameReader` are the ways in. `paths`
finds an input's files among the `folders` of a disk or a store, and `opening` opens one version.
`parquet`, `delimited` and `xlsx` each turn one into `Cells`, and from there every format takes the
same path, in `parsing`. An `extract` is then added into pools.
"""
