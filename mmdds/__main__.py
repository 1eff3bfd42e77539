import sys

from mmdds.cli import main

sys.exit(main())
