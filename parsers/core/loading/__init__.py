"""The engine that runs readers: on one file, in parallel, through the cache, and again when files change."""
