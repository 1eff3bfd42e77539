"""The same as `mmdds compute-confidence-drop`."""

import sys

from mmdds.cli import main

if __name__ == "__main__":
    sys.exit(main(["compute-confidence-drop", *sys.argv[1:]]))
