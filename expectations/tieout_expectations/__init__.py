"""Tie-outs recomputed as integer tables, and the gate that judges them."""
