"""The settings that a close depends on, and its periods."""
