"""`holdback explain`."""

import argparse

from holdback.report.codes import CODES, look_up


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "A pipeline's plan is shown by `holdback run PIPELINE --explain`."
    either = parser.add_mutually_exclusive_group(required=True)
    either.add_argument("--code", metavar="CODE", help="one code from a message, such as E216")
    either.add_argument("--list", action="store_true", help="every code")


def main(args: argparse.Namespace) -> int:
    print(*(CODES.values() if args.list else [look_up(args.code)]), sep="\n\n")
    return 0
