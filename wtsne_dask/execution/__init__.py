"""Where tasks run: threads or a Dask cluster, their BLAS threads and their memory."""
