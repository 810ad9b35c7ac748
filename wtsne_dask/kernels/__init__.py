"""Arrays in, arrays out. Kernels use one thread, release the GIL and know nothing of Dask."""
