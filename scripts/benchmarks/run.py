"""Time torchpg beside its peers, and print a Markdown table. Linux only.

    pip install -e '.[benchmarks]'
    pip install --no-deps mushroom-rl==1.10.2 opencv-python-headless \\
        scikit-learn threadpoolctl narwhals
    python scripts/benchmarks/run.py

MushroomRL pins an old PyTorch and NumPy, hence --no-deps. Each contender has its own process, all
on one core. They take turns in short bursts, and the table gives the median steps per second.
Compiling is never timed as part of a speed, but makes the first run much longer than later ones.
Two of these commands can run side by side, with different --only and --core.
"""

import argparse
import re
import sys

from processes import CORES, Failed, pin
from rows import OPT_IN, ROWS
from table import HEADER, Line, hardware, print_header, print_line


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog=f"rows: {' '.join(ROWS)}\n\n{OPT_IN} takes two cores, and runs only by name.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--only", metavar="PATTERN", default="", help="a regex for rows' names")
    parser.add_argument("--repeats", metavar="N", type=int, default=3, help="bursts a contender")
    parser.add_argument("--seconds", metavar="S", type=float, default=0.5, help="of each burst")
    parser.add_argument("--core", metavar="K", type=int, default=CORES[0])
    options = parser.parse_args()
    if options.repeats < 1 or not options.seconds > 0:
        parser.error("--repeats and --seconds must be positive.")
    try:
        pattern = re.compile(options.only, re.IGNORECASE)
    except re.error as error:
        parser.error(f"--only is not a regular expression: {error}.")
    names = [n for n in ROWS if pattern.search(n) and (n != OPT_IN or OPT_IN in options.only)]
    if not names:
        parser.error(f"No row matches {options.only}. --help lists them.")

    pin(options.core)
    print_header(HEADER)
    failures = []
    for name in names:
        try:
            for line in ROWS[name](options.repeats, options.seconds):
                print_line(line)
        except Failed as error:
            print_line(Line(name, met="**failed to run**"))
            failures.append(f"{name}: {error}")
    print(
        f"\nSteps per second unless marked: medians of {options.repeats} bursts of "
        f"{options.seconds:g} s. The command line logs as usual, and ratios are of its speed "
        f"where it has one.\n\n{hardware(options.core)}",
        flush=True,
    )
    for failure in failures:
        print(f"\n{failure}", file=sys.stderr)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
