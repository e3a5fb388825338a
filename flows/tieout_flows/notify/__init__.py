"""Sends notices of how runs ended."""
