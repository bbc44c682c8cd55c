"""An audit from start to end: read `run.py`, then `loop.py`."""
