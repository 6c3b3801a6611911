"""Work on all cores, or on a Dask cluster."""
