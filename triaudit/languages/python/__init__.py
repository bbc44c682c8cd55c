"""Python, read with `ast`."""
