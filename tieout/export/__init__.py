"""Journal files for a general ledger."""
