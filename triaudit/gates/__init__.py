"""Pure functions from trials to verdicts."""
