"""Compares what is booked in a period with what the general ledger has."""
