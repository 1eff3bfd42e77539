"""The same as `mmdds train`."""

import sys

from mmdds.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
