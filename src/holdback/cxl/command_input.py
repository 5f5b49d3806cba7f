"""The program and the record that `holdback cxl` is given."""

import json
import re
from collections.abc import Mapping, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any

from holdback.config import read_text
from holdback.cxl.syntax.expressions import WORDS
from holdback.cxl.syntax.source import Source, quoted
from holdback.errors import Error, Refused
from holdback.values import PREFIX
from holdback.values.edits import MAX_LEVELS
from holdback.values.types import MAX_INT, MIN_INT

type Record = Mapping[str, Any]


class BadInput(Error):
    """A file or a record that cannot be read."""

    exit_code = 2


def read_source(file: Path | None, text: str | None) -> Source:
    if file is None and text is not None:
        return Source(text, "-e")
    if file is None or text is not None:
        raise BadInput("there must be exactly one program", remedy="give either a FILE or -e TEXT")
    try:
        return Source(read_text(file), str(file))
    except Refused as error:
        raise BadInput(error.message, at=error.place, remedy=error.remedy) from None


def read_record(fields: Sequence[str], as_json: str | None) -> Record:
    if fields and as_json is not None:
        raise BadInput("there must be at most one record", remedy="give either --field or --record")
    return _checked(dict(map(_field, fields)) if as_json is None else _json_record(as_json))


def _field(assignment: str) -> tuple[str, object]:
    """`name=value`, where the value is an int, a float, `true`, `false` or `null` if it can be, and else a string."""
    name, equals, text = assignment.partition("=")
    if not (name and equals):
        raise BadInput(f"{quoted(assignment)} is not a field", remedy="write it as --field name=value")
    if re.fullmatch(r"[-+]?[0-9]+", text):
        return name, _number(text)
    if re.fullmatch(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?", text):
        return name, float(text)
    return name, WORDS.get(text, text)


def _json_record(text: str) -> Record:
    remedy = "give one JSON object, as in --record '{\"qty\": 3}'"
    try:
        record = json.loads(text, parse_int=_number)
    except (ValueError, RecursionError) as error:
        raise BadInput(f"the record is not valid JSON: {error}", remedy=remedy) from None
    if not isinstance(record, dict):
        raise BadInput("the record is not a JSON object", remedy=remedy)
    return record


def _checked(record: Record) -> Record:
    if any(name.startswith(PREFIX) for name in record) or _depth(record, MAX_LEVELS + 1) > MAX_LEVELS + 1:
        message = f"the record has a control character in a name, or is nested more than {MAX_LEVELS} deep"
        raise BadInput(message, remedy="simplify it")
    if re.search("[\ud800-\udfff]", json.dumps(record, ensure_ascii=False)):
        raise BadInput("the record is not UTF-8 text", remedy="write it in UTF-8")
    return record


def _depth(value: object, most: int) -> int:
    if not isinstance(value, dict | list):
        return 0
    items = value.values() if isinstance(value, dict) else value
    return 1 + max((_depth(item, most - 1) for item in items if most), default=0)


def _number(digits: str) -> int | float:
    number = Decimal(digits)
    return int(number) if MIN_INT <= number <= MAX_INT else float(number)
