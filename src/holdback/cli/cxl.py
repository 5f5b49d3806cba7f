"""`holdback cxl check|eval|fmt`."""

import argparse
import sys
from pathlib import Path

from holdback.errors import Error


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True, metavar="ACTION")
    check = actions.add_parser("check", help="parse and type-check a program")
    evaluate = actions.add_parser("eval", help="run a program on one record, and print what it emits as JSON")
    layout = actions.add_parser("fmt", help="print a program in the usual layout")
    for action in (check, layout):
        action.add_argument("file", type=Path, metavar="FILE", help="a file of CXL")
    evaluate.add_argument("file", type=Path, metavar="FILE", nargs="?", help="a file of CXL")
    evaluate.add_argument("-e", "--expr", metavar="TEXT", help="the program itself, in place of a file")
    for action in (check, evaluate):
        action.add_argument("--field", action="append", default=[], metavar="K=V", help="an input column; repeatable")
        action.add_argument("--record", metavar="JSON", help="all input columns, as one JSON object")
        action.add_argument("--rules-path", type=Path, default=Path("rules"), metavar="DIR", help="the modules' folder")


def main(args: argparse.Namespace) -> int:
    from holdback.cxl.commands import PHASES

    try:
        _run(args)
    except Error as error:
        error.code = PHASES.get(error.code, error.code)
        raise
    return 0


def _run(args: argparse.Namespace) -> None:
    from holdback.cxl import command_input, commands
    from holdback.cxl.syntax.layout import lay_out

    source = command_input.read_source(args.file, getattr(args, "expr", None))
    if args.action == "fmt":
        print(lay_out(source), end="")
        return
    record = command_input.read_record(args.field, args.record)
    if args.action == "check":
        commands.check(source, record, args.rules_path)
        print(f"ok: {args.file} is valid", file=sys.stderr)
    else:
        print(commands.to_json(commands.evaluate(source, record, args.rules_path)))
