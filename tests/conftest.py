import os

os.environ.setdefault("MPLBACKEND", "Agg")
# The tests' matrices are small, and pytest's workers already fill the cores.
for name in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"):
    os.environ.setdefault(name, "1")
