"""Turn a --filter argument into something that filters requests."""
