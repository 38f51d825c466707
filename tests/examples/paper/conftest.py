import sys
from importlib.util import find_spec
from pathlib import Path

# The experiments are run from a checkout, and are no part of the installed distribution.
sys.path.append(str(Path(__file__).parents[3]))

collect_ignore_glob = [] if find_spec("skada") else ["test_command.py"]
