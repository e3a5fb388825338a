"""The project file, `tieout.toml`, and its tables."""
