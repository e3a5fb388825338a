"""The monthly schedule: when it runs, and what is due."""
