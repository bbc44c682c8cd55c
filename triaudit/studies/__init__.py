"""Searches and diagnostics, which are built from audits."""
