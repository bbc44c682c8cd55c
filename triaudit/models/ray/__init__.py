"""Local models and the sandbox, spread over a Ray cluster."""
