"""The same as `mmdds infer-videos-to-json`."""

import sys

from mmdds.cli import main

if __name__ == "__main__":
    sys.exit(main(["infer-videos-to-json", *sys.argv[1:]]))
