"""What a structural guarantee costs in accuracy. `docs/training.md` has the method and results."""
