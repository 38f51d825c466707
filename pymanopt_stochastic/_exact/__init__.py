"""The exact method: L-BFGS, its line search and its preconditioners. Start at `descent.py`."""
