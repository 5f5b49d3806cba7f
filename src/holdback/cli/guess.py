"""`holdback guess`."""

import argparse
import json
import sys
from pathlib import Path

UNRESOLVED = 3


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("pipeline", type=Path, metavar="PIPELINE", help="a pipeline with columns of type numeric")
    parser.add_argument("--field", action="append", default=[], metavar="SOURCE.COLUMN", help="only this; repeatable")
    parser.add_argument("--check", action="store_true", help="read all the input, and exit 3 if a type stays open")
    parser.add_argument("--write", action="store_true", help="as --check, then put one column's type in the file")


def main(args: argparse.Namespace) -> int:
    from holdback.starting.guess.candidates import Guess

    guess = Guess(args.pipeline, args.field, everything=args.check or args.write)
    obstacle = guess.obstacle() if args.write else None
    if args.write and obstacle is None:
        guess.write()
    print(json.dumps(guess.as_json(), indent=2))
    if obstacle is not None:
        print(f"--write left {args.pipeline} as it was: {obstacle}", file=sys.stderr)
    return UNRESOLVED if obstacle or (args.check and not guess.resolved) else 0
