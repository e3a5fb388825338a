"""Finds the nearest amounts that tie: exactly for one total, and sparsely for many rules."""
