"""Splits a rounded journal's lines over the natural accounts that their cost came from.

The result is a table of *cells*. Each has its line's `pool` and its `place` among that pool's rows
of the journal, the account as `NATURAL`, and `posted_minor` in the pool's currency. The account is
missing for cost that has none, such as what came from another entity. No cell is zero.

`own_costs` finds each pool's accounts, `split` follows them through a cascade, `table` rounds one
pool's cells, and `booking` turns cells into rows for the general ledger.
"""
