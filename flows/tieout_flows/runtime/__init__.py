"""What a flow needs in order to run: Prefect's server, tasks, retries and Dask."""

PORT_TAKEN = 4
"""The exit status of a server of Tieout's own that cannot have its port."""
