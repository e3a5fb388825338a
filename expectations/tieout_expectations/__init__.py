"""The checks of a close. Each is recomputed as a table of integers, which a gate then judges."""
