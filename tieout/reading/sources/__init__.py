"""Finds an input's files, query or frame, and loads each as a raw table."""
