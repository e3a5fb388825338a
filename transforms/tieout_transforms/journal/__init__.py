"""Builds the journal from rounded pools, and adds it up."""
