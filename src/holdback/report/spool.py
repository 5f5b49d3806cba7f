"""`metrics collect`: gathers a spool folder's metrics files into one file of JSON lines."""

import json
import logging
import os
from pathlib import Path
from typing import Any

SCHEMA_VERSION = 3


def spooled(folder: Path, output: Path) -> dict[Path, Any]:
    """The files of the current version, oldest first. `output` may lie among them, and is not one."""
    found = {}
    for path in sorted(folder.iterdir()):
        if path.suffix != ".json" or path.resolve() == output.resolve():
            continue
        try:
            fields = json.loads(path.read_bytes())
        except ValueError, RecursionError:
            fields = None
        if isinstance(fields, dict) and fields.get("schema_version") == SCHEMA_VERSION:
            found[path] = fields
        else:
            logging.getLogger("holdback").warning("%s is not a metrics file of version %d", path, SCHEMA_VERSION)
    return found


def collect(files: dict[Path, Any], output: Path, delete: bool) -> None:
    output.parent.mkdir(parents=True, exist_ok=True)
    with output.open("a") as lines:
        lines.writelines(json.dumps(fields, separators=(",", ":")) + "\n" for fields in files.values())
        lines.flush()
        os.fsync(lines.fileno())  # before the only other copy goes
    for path in files if delete else ():
        path.unlink()
