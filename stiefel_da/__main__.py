"""`python -m stiefel_da` is the `stiefel-da` command."""

import sys

from stiefel_da._cli import main

if __name__ == "__main__":
    sys.exit(main())
