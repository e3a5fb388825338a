"""A module for each command, which takes its options, calls `tieout.open`, and prints with a
view."""
