"""What the studies print."""
