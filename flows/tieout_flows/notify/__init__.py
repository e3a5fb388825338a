"""How a run's outcome reaches people."""
