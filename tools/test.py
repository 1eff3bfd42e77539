"""The same as `mmdds test`."""

import sys

from mmdds.cli import main

if __name__ == "__main__":
    sys.exit(main(["test", *sys.argv[1:]]))
