"""A pool's subtotals and identities, as sparse linear rules."""
