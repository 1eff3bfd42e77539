"""The same as `mmdds check-tds`."""

import sys

from mmdds.cli import main

if __name__ == "__main__":
    sys.exit(main(["check-tds", *sys.argv[1:]]))
