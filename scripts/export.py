"""The same program as `torchpg export`."""

import sys

from torchpg.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["export", *sys.argv[1:]]))
