"""One interface to every model, and the cache of what they reply."""
