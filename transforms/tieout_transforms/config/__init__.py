"""The settings that a close depends on."""
