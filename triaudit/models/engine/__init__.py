"""A transformers model on this machine."""
