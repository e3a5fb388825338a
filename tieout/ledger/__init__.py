"""The ledger: immutable parquet files, and a catalog of hash-chained entries that commits them."""
