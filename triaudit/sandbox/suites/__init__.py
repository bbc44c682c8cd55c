"""The kinds of test that a task can have."""
