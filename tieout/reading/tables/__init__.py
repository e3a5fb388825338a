"""Turns a raw table into typed rows, and decides whether each is used, a total or skipped."""
