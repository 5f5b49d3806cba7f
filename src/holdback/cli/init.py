"""`holdback init`."""

import argparse
import sys

from holdback.cli.terminal import attached


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="the data file to write a pipeline.yaml for")
    about = "lines that share it are held back together; repeat it for a compound key"
    parser.add_argument("--key", action="append", default=[], metavar="COLUMN", help=about)
    parser.add_argument("--encoding", metavar="NAME", help="of a CSV or fixed-width file that is not Unicode")


def main(args: argparse.Namespace) -> int:
    from holdback.starting.init.draft import PIPELINE, write_draft

    with attached(sys.stdout, "warn") as terminal, terminal.signals.cancellable():
        columns = write_draft(args.file, args.key, args.encoding)
    print(f"Wrote {PIPELINE}, with {columns} column(s). Check their types, then: holdback run {PIPELINE}")
    return 0
