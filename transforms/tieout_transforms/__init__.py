"""Pure arithmetic: money, pools and identities, sites, rounding and the journal."""
