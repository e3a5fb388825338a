"""A trial balance or a list of entries, whose accounts are added into pools."""
