"""Pools that feed other pools: `routes` says which pool receives each line, `order` which must
close before which, `waves` closes them in that order, and `loops` those that feed each other."""
