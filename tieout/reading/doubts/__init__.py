"""Checks on a file's contents, called doubts.

A doubt can refuse a file or warn, but it never changes a row or a figure.
"""
