"""The same program as `torchpg train`."""

import sys

from torchpg.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
