"""Where work runs: killable child processes, on this machine or across a Dask cluster."""
