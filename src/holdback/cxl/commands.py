"""`holdback cxl`: trying a program by itself, on one record."""

import json
import os
from datetime import UTC, date, datetime
from decimal import Decimal
from math import isfinite
from pathlib import Path
from typing import Any

import polars as pl

from holdback.cxl.command_input import Record
from holdback.cxl.modules import Modules
from holdback.cxl.program import Program, compile_program
from holdback.cxl.scope import Scope, Variable
from holdback.cxl.syntax.source import SYNTAX, UNKNOWN_NAME, WRONG_TYPE, Source, quoted, unknown_name
from holdback.errors import Refused
from holdback.values import DATETIME, DETAIL, FIELD, from_python, hidden, to_python, type_of

PHASES = {SYNTAX: "parse", UNKNOWN_NAME: "resolve", WRONG_TYPE: "typecheck", "E003": "typecheck"}

_NOW = Variable("now", "", DATETIME, hidden("now"))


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


def _variable(namespace: str, name: str, writing: bool) -> Variable:
    if namespace != "now":
        message = f"{quoted(f'${namespace}.{name}')} exists only in a pipeline"
        raise unknown_name(message, "use a --field in its place, or `holdback run --dry-run`")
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
