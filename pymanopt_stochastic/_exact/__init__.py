"""The exact solver and its verdict. Start reading at `descent.py`."""
