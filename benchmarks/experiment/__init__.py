"""What a structural guarantee costs in accuracy. `README.md` here has the method and results."""
