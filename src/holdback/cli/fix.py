"""`holdback fix`."""

import argparse
import shlex
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

from holdback.cli.flags import add_pipeline_arguments, options_of, same_run
from holdback.cli.terminal import attached
from holdback.wording import some

if TYPE_CHECKING:
    from holdback.report.fixes.listing import Listing


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Nothing is published. A file that exists keeps its rows, and gains those for the failures left."
    add_pipeline_arguments(parser)
    about = "a .csv or .xlsx file (default: fixes.csv)"
    parser.add_argument("--output", "-o", "--fixes", default="fixes.csv", metavar="FILE", help=about)


def main(args: argparse.Namespace) -> int:
    with attached(sys.stdout, args.log_level) as terminal, terminal.watching() as hooks:
        from holdback.api.rehearsal import list_fixes

        listing = list_fixes(args.pipeline, args.output, options_of(args), hooks)
    print(*_advice(listing, same_run(args)), sep="\n")
    return 0


def _advice(listing: Listing, arguments: str) -> Iterator[str]:
    run = f"holdback run {arguments} --fixes {shlex.quote(listing.path)}"
    yield f"{listing.path}: {some(listing.added, 'row')} added" + (f", {listing.kept:,} kept" if listing.kept else "")
    if listing.failed_answers:
        yield f"{some(listing.failed_answers, 'answer')} in `now` did not help: the column `reason` says why."
    if listing.failed_totals:
        yield f"{some(listing.failed_totals, 'total')} failed, with no one cell at fault: see `holdback why --total`."
    if listing.failed_lines:
        yield f"To correct: {some(listing.failed_lines, 'line')}. Type the right value in the column `now`,"
        yield f"or <empty> for an empty cell, or <drop> to leave the line out. Then: {run}"
    else:
        yield f"With these fixes no line fails. Next: {run}" if listing.kept else "No line fails."
