"""Serves the flows: as a long-running service, or as deployments on a Prefect work pool."""
