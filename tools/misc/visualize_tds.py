"""The same as `mmdds relevance`."""

import sys

from mmdds.cli import main

if __name__ == "__main__":
    sys.exit(main(["relevance", *sys.argv[1:]]))
