"""The same program as `torchpg compare`."""

import sys

from torchpg.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["compare", *sys.argv[1:]]))
