"""The monthly schedule: when it runs, what is due, and serving it."""
