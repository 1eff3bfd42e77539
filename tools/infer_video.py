"""The same as `mmdds infer-video`."""

import sys

from mmdds.cli import main

if __name__ == "__main__":
    sys.exit(main(["infer-video", *sys.argv[1:]]))
