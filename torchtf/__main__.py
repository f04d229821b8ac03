"""`python -m torchtf`."""

import sys

from torchtf.cli import main

if __name__ == "__main__":
    sys.exit(main())
