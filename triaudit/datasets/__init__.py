"""Tasks from benchmarks, files and folders."""
