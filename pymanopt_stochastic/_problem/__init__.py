"""The user's functions, on a batch or on all the rows, and where batches come from."""
