"""The flags that every command which runs a pipeline takes."""

import argparse
import shlex
from typing import TYPE_CHECKING, Any, cast

from holdback.logs import LEVELS

if TYPE_CHECKING:
    from holdback.api.options import RunOptions


def add_pipeline_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("pipeline", metavar="PIPELINE", help="the pipeline's YAML file")
    group = parser.add_argument_group("settings")
    add = group.add_argument
    add("--param", action="append", type=_parameter, metavar="NAME=VALUE", help="the value of ${NAME}; repeatable")
    add("--env", metavar="NAME", help="the value of ${CLINKER_ENV}")
    add(
        "--base-dir", metavar="DIR", help="the workspace, with clinker.toml and rules/ (default: the pipeline's folder)"
    )
    add("--rules-path", metavar="DIR", help="the folder of CXL modules, from the workspace")
    add("--batch-id", metavar="ID", help="for {batch_id} and $pipeline.batch_id (default: a new UUID)")
    add("--memory-limit", metavar="SIZE", help="for the whole process, as 512M (the default) or 1.5G; more work spills")
    add("--threads", type=int, metavar="N", help="default: all CPUs")
    add("--log-level", choices=LEVELS, default="info", help="default: info")


def add_fixes_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--fixes", metavar="FILE", help="lay these corrections over the input; see `holdback fix`")


def options_of(args: argparse.Namespace) -> RunOptions:
    from holdback.api.options import RunOptions

    given: dict[str, Any] = {name: value for name, value in vars(args).items() if name in RunOptions.__optional_keys__}
    return cast(RunOptions, given | {"param": dict(args.param or ())})


def same_run(args: argparse.Namespace) -> str:
    """The arguments with which another command sees the rows that this one saw."""
    words = [args.pipeline, *(word for name, value in args.param or () for word in ("--param", f"{name}={value}"))]
    for name in ("env", "base_dir", "rules_path"):
        words += [f"--{name.replace('_', '-')}", value] if (value := getattr(args, name)) else []
    return shlex.join(words)


def _parameter(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise argparse.ArgumentTypeError(f"`{text}` is not of the form NAME=VALUE")
    return name, value
