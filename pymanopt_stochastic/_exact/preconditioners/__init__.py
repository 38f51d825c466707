"""Estimates of the inverse Hessian that cost far less than a pass. Start at `base.py`."""
