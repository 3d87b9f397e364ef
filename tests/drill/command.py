"""Injects faults into a throwaway cluster, and checks what its consumer gets."""

import argparse
import math

from drill.catalog import drills
from drill.runner import run_drill


def positive(text: str) -> float:
    if not 0 < (number := float(text)) < math.inf:
        raise ValueError(text)
    return number


def main(words: list[str]) -> int:
    known = drills(seed=0, minutes=0)
    parser = argparse.ArgumentParser(
        prog="scripts/drill",
        description=__doc__,
        epilog="drills:\n" + "\n".join(f"  {name:11}{d.summary}" for name, d in known.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("name", nargs="?", choices=known, metavar="NAME", help="(default: all)")
    parser.add_argument("--seed", type=int, default=1, help="of chaos (default: %(default)s)")
    parser.add_argument(
        "--minutes", type=positive, default=1, help="of chaos (default: %(default)s)"
    )
    arguments = parser.parse_args(words)
    failed = [
        name
        for name, drill in drills(arguments.seed, arguments.minutes).items()
        if arguments.name in (None, name) and not run_drill(name, drill)
    ]
    print(f"Failed: {', '.join(failed)}" if failed else "Passed.")
    return 1 if failed else 0
