"""Explains how a line got its amount, from what the ledger kept."""
