"""The command line. Each command is a module with `add_arguments` and `main`, and imports the engine only to run."""

import argparse
import gc
import os
import sys
import warnings
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from typing import Any, NoReturn

from holdback.allocator import reuse_freed_memory
from holdback.errors import Error, Refused, as_errors, did_you_mean
from holdback.version import VERSION
from holdback.wording import harmless

COMMANDS = {
    "run": "run a pipeline",
    "why": "tell the story of a group, a line or a total",
    "fix": "list the cells to correct, in a fixes file",
    "init": "write a pipeline for a data file",
    "guess": "propose int or float for the columns declared `numeric`",
    "explain": "say what a diagnostic code means",
    "schema": "print the JSON Schema of pipeline files, for editors",
    "completion": "print a script that lets a shell complete these commands",
    "metrics": "gather the metrics files of earlier runs",
    "cxl": "check, try or lay out a CXL program",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        """argparse would exit with 2, which here means "published, with dead letters"."""
        raise Refused(message, remedy=f"see `{self.prog} --help`")

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        """An unknown argument is refused by the command that met it, which knows its own flags."""
        parsed, unknown = super().parse_known_args(args, namespace)
        for word in unknown:
            if not word.startswith("-"):
                self.error(f"`{word}` is one argument too many")
            flags = [flag for flag in self._option_string_actions if flag.startswith("--")]
            raise Refused(f"`{self.prog}` has no flag `{word}`", remedy=did_you_mean(word.partition("=")[0], flags))
        return parsed, unknown


def parser(commands: Sequence[str] = tuple(COMMANDS)) -> argparse.ArgumentParser:
    """Only the modules of these commands are imported."""
    about = "Holdback runs ETL pipelines on files with bad rows in them, and accounts for every row."
    top = _Parser(prog="holdback", description=about, suggest_on_error=True)
    top.add_argument("--version", "-V", action="version", version=f"holdback {VERSION}")
    choices = top.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, purpose in COMMANDS.items():
        command = choices.add_parser(
            name, help=purpose, description=purpose[0].upper() + purpose[1:] + ".", allow_abbrev=False
        )
        if name in commands:
            import_module(f"{__name__}.{name}").add_arguments(command)
    return top


def _parsed(argv: Sequence[str]) -> argparse.Namespace:
    if not argv:
        parser(()).print_help(sys.stderr)
    if list(argv[:1]) != ["run"]:
        return parser(argv[:1]).parse_args(argv)
    from holdback.cli import run

    try:
        run.check_arguments(args := parser(["run"]).parse_args(argv))
    except Refused as refusal:
        run.record_refusal(argv, refusal)
        raise
    return args


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    try:
        with as_errors():
            args = _parsed(argv)
            code: int = import_module(f"{__name__}.{args.command}").main(args)
            sys.stdout.flush()
            return code
    except Error as error:
        with suppress(BrokenPipeError):
            print(harmless(str(error)), file=sys.stderr)
        return error.exit_code
    except SystemExit as done:  # after --help
        return int(done.code or 0)
    except KeyboardInterrupt:
        return 130


def program() -> NoReturn:
    """The `holdback` command. It leaves at once: freeing a large run's memory piece by piece would only cost time."""
    reuse_freed_memory()
    if not sys.warnoptions:
        warnings.simplefilter("ignore")  # those of libraries are for developers, who can set PYTHONWARNINGS
    gc.set_threshold(200_000)  # the imports make many objects, and no garbage
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # a scheduler may start it with these closed
            setattr(sys, name, open(os.devnull, "w"))  # noqa: SIM115, PTH123
    code = main()
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            code = code or 4
    if "ray" in sys.modules:
        sys.exit(code)  # a cluster that the run started is stopped on the way out
    os._exit(code)
