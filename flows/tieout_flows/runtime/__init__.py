"""What a flow needs in order to run: Prefect's server, tasks, retries and Dask."""
