"""The visible specification, its families and the Fano floor."""
