"""`holdback run`."""

import argparse
import logging
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

from holdback.cli.flags import add_fixes_argument, add_pipeline_arguments, options_of, same_run
from holdback.cli.terminal import attached
from holdback.errors import Refused

if TYPE_CHECKING:
    from holdback.commit.execution import Execution

_EXITS = """Exit codes: 0 done; 1 refused; 2 published, with dead letters; 3 stopped by failing rows;
4 unreadable input or unwritable output; 130 cancelled."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _EXITS
    add_pipeline_arguments(parser)
    add_fixes_argument(parser)
    add = parser.add_argument
    add("--force", action="store_true", help="overwrite outputs even under `if_exists: error`")
    add(
        "--engine", choices=("local", "ray"), default="local", help="ray: on the cluster at RAY_ADDRESS, or a local one"
    )
    add("--quiet", "-q", action="store_true", help="hide progress and the summary")
    add("--report", metavar="FILE.html", help="write a page that tells of the run, however it ends")
    add("--result", metavar="FILE", help="write the run's metrics there as JSON, however it ends")
    add("--metrics-spool-dir", metavar="DIR", help="leave a finished run's metrics in this folder")
    add("--allow-absolute-paths", action="store_true", help=argparse.SUPPRESS)  # they always are
    add("--error-threshold", help=argparse.SUPPRESS)
    checks = parser.add_argument_group("looking before running")
    either = checks.add_mutually_exclusive_group()
    either.add_argument("--explain", nargs="?", const="text", choices=("text", "json", "dot"), help="print the plan")
    either.add_argument("--dry-run", action="store_true", help="check the pipeline, and open no data")
    checks.add_argument(
        "-n", "--dry-run-n", type=int, metavar="N", help="with --dry-run: try each Source's first N rows"
    )
    checks.add_argument("--dry-run-output", metavar="FILE", help="with -n: where the rows go, in place of stdout")


def check_arguments(args: argparse.Namespace) -> None:
    if args.error_threshold is not None:
        remedy = "set `error_handling.type_error_threshold` in the pipeline"
        raise Refused("`--error-threshold` is not supported", remedy=remedy)
    if args.explain and args.report is not None:
        raise Refused("`--explain` runs nothing, so there is no report to write", remedy="leave out one of the two")


def record_refusal(argv: Sequence[str], refusal: Refused) -> None:
    """`--result` is written even if the other arguments make no sense."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--result", nargs="?")
    if path := parser.parse_known_args(argv)[0].result:
        from holdback.report.side_files import SideFiles

        with SideFiles("", {"result": path}):
            raise refusal


def main(args: argparse.Namespace) -> int:
    carries_data = args.explain in ("json", "dot") or (args.dry_run_n and not args.dry_run_output)
    with attached(sys.stderr if carries_data else sys.stdout, args.log_level) as terminal:
        from holdback.api.running import explained, perform
        from holdback.report.summary import Invocation, summary

        with terminal.watching(quiet=args.quiet or bool(args.explain)) as hooks:
            if args.explain:
                print(explained(args.pipeline, args.explain, options_of(args), hooks))
                return 0
            result = perform(args.pipeline, options_of(args), hooks)
        if args.dry_run and not args.dry_run_n:
            _print_outputs(result.execution)
            return 0
        if carries_data:
            with terminal.signals.cancellable():
                sys.stdout.flush()
                sys.stdout.buffer.write(result.preview)
        if not args.quiet:
            for line in summary(result.execution, Invocation(same_run(args), args.fixes, args.report)):
                logging.getLogger("holdback").info("%s", line.text, extra={"tone": line.tone})
        return result.exit_code


def _print_outputs(execution: Execution) -> None:
    plan = execution.plan
    print("=== Resolved Outputs ===")
    for sink in plan.sinks:
        paths = [target.path for target in sink.output.targets(execution.naming)] or [sink.config.path]
        print(f"  {sink.name}: {plan.document.redact(paths[0])} (if_exists: {sink.config.if_exists})")
    transforms = sum(step.kind in ("transform", "aggregate", "route", "merge") for step in plan.steps)
    print(f"Dry run: plan valid, {len(plan.sources)} inputs, {len(plan.sinks)} outputs, {transforms} transforms")
