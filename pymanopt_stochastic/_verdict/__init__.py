"""The checks that `solve` and `diagnose` share. They take no steps. Start at `check.py`."""
