"""The journal: its columns, and how rounded pools are laid out in it."""
