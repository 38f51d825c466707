"""The stochastic optimizers, one direction rule a file. Start at `sgd.py` and `solver.py`."""
