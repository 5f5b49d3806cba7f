"""`holdback completion`."""

import argparse

from holdback.cli import parser as whole_parser

_PATHS = {"PIPELINE": "FILE", "FILE": "FILE", "DIR": "DIRECTORY"}  # by metavar


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = 'In ~/.bashrc, for example: `eval "$(holdback completion bash)"`.'
    parser.add_argument("shell", choices=("bash", "zsh", "fish"), help="the shell to print a script for")


def main(args: argparse.Namespace) -> int:
    import shtab

    def mark_paths(parser: argparse.ArgumentParser) -> None:
        for action in parser._actions:
            if isinstance(action, argparse._SubParsersAction):
                for command in action.choices.values():
                    mark_paths(command)
            elif action.metavar in _PATHS:
                vars(action)["complete"] = getattr(shtab, _PATHS[action.metavar])

    mark_paths(top := whole_parser())
    print(shtab.complete(top, args.shell))
    return 0
