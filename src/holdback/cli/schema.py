"""`holdback schema`."""

import argparse
import json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Save it, and start a pipeline with `# yaml-language-server: $schema=holdback.schema.json`."


def main(args: argparse.Namespace) -> int:
    from holdback.plan.json_schema import pipeline_schema

    print(json.dumps(pipeline_schema(), indent=2))
    return 0
