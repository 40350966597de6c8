"""The same program as `torchpg evaluate`."""

import sys

from torchpg.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["evaluate", *sys.argv[1:]]))
