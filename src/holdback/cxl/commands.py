"""`holdback cxl`: trying a program by itself, on one record."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from datetime import UTC, date, datetime
from decimal import Decimal
from math import isfinite
from pathlib import Path
from typing import Any

import polars as pl

from holdback.config import read_text
from holdback.cxl.modules import Modules
from holdback.cxl.program import Program, compile_program
from holdback.cxl.scope import Scope, Variable
from holdback.cxl.syntax.source import SYNTAX, UNKNOWN_NAME, WRONG_TYPE, Source, quoted
from holdback.errors import Error, Refused
from holdback.values import DATETIME, DETAIL, FIELD, PREFIX, from_python, hidden, to_python, type_of

type Record = Mapping[str, Any]

PHASES = {SYNTAX: "parse", UNKNOWN_NAME: "resolve", WRONG_TYPE: "typecheck", "E003": "typecheck"}

_NOW = Variable("now", "", DATETIME, hidden("now"))
_WORDS = {"true": True, "false": False, "null": None}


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


def check(source: Source, record: Record, rules: Path = Path("rules")) -> Program:
    """Compiles the program for the columns that the record has."""
    columns = {name: type_of(value) for name, value in record.items()}
    workspace = Path(os.path.commonpath([Path.cwd(), rules.resolve()]))
    return compile_program(source, Scope(columns, _variable, Modules(rules.resolve(), workspace, {})))


def evaluate(source: Source, record: Record, rules: Path = Path("rules")) -> list[dict[str, Any]]:
    """The emitted fields of each row that the record yields."""
    program = check(source, record, rules)
    values = {**record, _NOW.column: datetime.now(UTC).replace(tzinfo=None)}
    rows = pl.DataFrame({name: from_python([value], type_of(value)) for name, value in values.items()})
    for stage in program.stages:  # a lone row is always distinct
        (outcome,) = stage.run(rows)
        if outcome.failed is not None:
            detail, name = outcome.failed[DETAIL].item(), outcome.failed[FIELD].item()
            raise Refused(f"{detail} (in `emit {name}`)" if name else detail, code="eval")
        rows = outcome.rows
    columns = {name: to_python(rows[name], type_) for name, type_ in program.emitted.items()}
    return [{name: column[number] for name, column in columns.items()} for number in range(rows.height)]


def to_json(rows: list[dict[str, Any]]) -> str:
    """One row is an object, several are an array, and none is `{}`."""
    return json.dumps(_plain(rows if len(rows) > 1 else next(iter(rows), {})), indent=2, ensure_ascii=False)


def _field(assignment: str) -> tuple[str, object]:
    """`name=value`, where the value is an int, a float, `true`, `false` or `null` if it can be, and else a string."""
    name, equals, text = assignment.partition("=")
    if not (name and equals):
        raise BadInput(f"{quoted(assignment)} is not a field", remedy="write it as --field name=value")
    if re.fullmatch(r"[-+]?[0-9]+", text):
        return name, _number(text)
    if re.fullmatch(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?", text):
        return name, float(text)
    return name, _WORDS.get(text, text)


def _json_record(text: str) -> Record:
    remedy = "give one JSON object, as in --record '{\"qty\": 3}'"
    try:
        record = json.loads(text, parse_int=_number)
    except (ValueError, RecursionError) as error:
        raise BadInput(f"the record is not valid JSON: {error}", remedy=remedy) from None
    if not isinstance(record, dict):
        raise BadInput("the record is not a JSON object", remedy=remedy)
    return record


def _checked(record: Record, levels: int = 64) -> Record:
    if any(name.startswith(PREFIX) for name in record) or _depth(record, levels + 1) > levels + 1:
        message = f"the record has a control character in a name, or is nested more than {levels} deep"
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
    return int(number) if -(2**63) <= number < 2**63 else float(number)


def _variable(namespace: str, name: str, writing: bool) -> Variable:
    if namespace != "now":
        message = f"{quoted(f'${namespace}.{name}')} exists only in a pipeline"
        raise Refused(message, code=UNKNOWN_NAME, remedy="use a --field in its place, or `holdback run --dry-run`")
    return _NOW


def _plain(value: Any) -> Any:
    match value:
        case dict():
            return {key: _plain(item) for key, item in value.items()}
        case list():
            return [_plain(item) for item in value]
        case Decimal():
            return format(value, "f")
        case datetime():
            return value.isoformat().removesuffix("000")
        case date():
            return value.isoformat()
        case float() if not isfinite(value):
            raise Refused(f"the result holds {value}, which JSON cannot", code="eval", remedy="emit its `.to_string()`")
    return value
