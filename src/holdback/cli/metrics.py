"""`holdback metrics collect`."""

import argparse
from pathlib import Path

from holdback.report import spool


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True, metavar="ACTION")
    collect = actions.add_parser("collect", help="append each run's metrics to one file, a line each")
    collect.add_argument("--spool-dir", type=Path, required=True, metavar="DIR", help="where runs left their metrics")
    collect.add_argument("--output-file", type=Path, required=True, metavar="FILE", help="the file to append to")
    collect.add_argument("--delete-after-collect", action="store_true", help="remove the collected files")
    collect.add_argument("--dry-run", action="store_true", help="only list the files")


def main(args: argparse.Namespace) -> int:
    files = spool.spooled(args.spool_dir, args.output_file)
    if args.dry_run:
        print(f"Would collect {len(files)} file(s)", *files, sep="\n")
    else:
        spool.collect(files, args.output_file, args.delete_after_collect)
        print(f"Collected {len(files)} file(s)")
    return 0
