"""`holdback why`."""

import argparse
import sys

from holdback.cli.flags import add_fixes_argument, add_pipeline_arguments, options_of
from holdback.cli.terminal import attached
from holdback.errors import Refused


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "The pipeline is run again, and nothing is written. The exit code is 1 if there is no such thing."
    add_pipeline_arguments(parser)
    add = parser.add_mutually_exclusive_group(required=True).add_argument
    add("--key", action="append", metavar="VALUE", help="a group; repeat it for each part of a compound key")
    add("--row", metavar="SOURCE:ROW", help="a line, as in orders:17")
    add("--total", nargs="+", metavar=("AGGREGATE", "COLUMN=VALUE"), help="a total, as in: totals dept=ENG")
    parser.add_argument("--source", metavar="NAME", help="whose group it is, if several Sources have a key")
    parser.add_argument("--json", action="store_true", help="print everything, as one JSON object")
    add_fixes_argument(parser)


def main(args: argparse.Namespace) -> int:
    total, *pairs = args.total or [None]
    for pair in pairs:
        if "=" not in pair:
            raise Refused(f"`{pair}` is not of the form COLUMN=VALUE", remedy="write it as in: --total totals dept=ENG")
    where = dict(pair.split("=", 1) for pair in pairs)
    asked = {"key": args.key, "row": args.row, "total": total, "where": where, "source": args.source}
    with attached(sys.stderr, args.log_level) as terminal:
        from holdback.api.rehearsal import tell

        with terminal.watching() as hooks:
            story = tell(args.pipeline, options_of(args), hooks, **asked)
        with terminal.signals.cancellable():
            sys.stdout.writelines(story.json_pieces() if args.json else [f"{story}\n"])
    return 0
