"""`holdback guess`."""

import argparse
import json
import sys

UNRESOLVED = 3


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("pipeline", metavar="PIPELINE", help="a pipeline with columns of type numeric")
    parser.add_argument("--field", action="append", default=[], metavar="SOURCE.COLUMN", help="only this; repeatable")
    parser.add_argument("--check", action="store_true", help="read all the input, and exit 3 if a type stays open")
    parser.add_argument("--write", action="store_true", help="as --check, then put one column's type in the file")


def main(args: argparse.Namespace) -> int:
    from holdback.plan.document import read_document
    from holdback.starting.guess.candidates import candidates_in, gather_evidence, select
    from holdback.starting.guess.editing import write_type

    document = read_document(args.pipeline)
    candidates = list(candidates_in(document))
    selected = select(candidates, args.field)
    gather_evidence(selected, document, everything=args.check or args.write)
    obstacle = write_type(document, selected, candidates) if args.write else None
    resolved = all(one.evidence.proposed_type for one in selected)
    fields = [{"field": one.field, "owners": [one.evidence.as_json()]} for one in selected]
    print(json.dumps({"outcome": "resolved" if resolved else "unresolved", "fields": fields}, indent=2))
    if obstacle:
        print(f"--write left {args.pipeline} as it was: {obstacle}", file=sys.stderr)
    return UNRESOLVED if obstacle or (args.check and not resolved) else 0
