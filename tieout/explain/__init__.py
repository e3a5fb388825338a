"""One line's way from the model to the ledger, told from what the ledger kept."""
