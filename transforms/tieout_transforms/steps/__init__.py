"""The steps that a stack's settings and inputs add to its sites: prices, true-ups and overrides."""
