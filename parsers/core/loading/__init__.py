"""Reading many sources: in parallel, through the cache, and again when they change."""
