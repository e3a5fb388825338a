"""The ledger: immutable parquet files, and a SQL catalog whose insert is the commit."""
