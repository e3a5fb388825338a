"""Closes pools that charge other pools.

`order` works out which pools must close first, `waves` closes them in that order, and `loops`
solves the pools that charge each other.
"""
