"""What the fuzzers share: a command line, the loop over seeds, and shrinking."""

import argparse
import itertools
import sys
import time
import traceback


def options(description):
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seed", type=int, default=0, help="of the first case; the next has the next")
    parser.add_argument("--count", type=int, help="of cases; by default one, or as many as --minutes allows")
    parser.add_argument("--minutes", type=float, help="start no case after this long")
    return parser


def seeds(args):
    """The seeds that these options ask for."""
    deadline = time.monotonic() + 60 * (args.minutes or float("inf"))
    count = args.count or (None if args.minutes else 1)
    for seed in itertools.islice(itertools.count(args.seed), count):
        yield seed
        if time.monotonic() > deadline:
            return


def run(seeds, check, shrunk):
    """Call `check(seed)` for each, and print `shrunk(seed)` for those that raise. True if any did."""
    count, failed = 0, []
    for seed in seeds:
        print(f"seed {seed}", end="\r", file=sys.stderr)  # First, in case the process dies.
        count += 1
        try:
            check(seed)
        except Exception:
            failed.append(seed)
            print(f"seed {seed} fails\n{traceback.format_exc(limit=-4)}", flush=True)
            print(f"It shrinks to\n{shrunk(seed)}", flush=True)
    print(f"{count} cases; failed: {failed or 'none'}")
    return bool(failed)


def smallest(items, fails):
    """Some of `items` for which `fails` still holds, and from which no single one can go."""
    items = list(items)
    length = max(len(items) // 2, 1)
    while length:
        before, start = len(items), 0
        while start < len(items):
            if fails(fewer := items[:start] + items[start + length :]):
                items = fewer
            else:
                start += length
        if length > 1 or len(items) == before:
            length //= 2
    return items
