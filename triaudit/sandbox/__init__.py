"""Run model-written code under confinement."""
