"""The commands: each takes its options, calls `tieout.open`, and prints with a view."""
