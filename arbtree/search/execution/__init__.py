"""Running the fits of a search: jobs, the processes that do them, and the cache of their results."""
