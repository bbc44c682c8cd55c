"""The files that `triaudit init` writes."""
