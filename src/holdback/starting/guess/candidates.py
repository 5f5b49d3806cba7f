"""A pipeline's `numeric` columns, and reading their values."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl
from msgspec import structs

from holdback.config import convert, load_yaml, read_text
from holdback.errors import Fatal, Refused, did_you_mean
from holdback.formats import BROKEN, Column, Input, load_schema
from holdback.formats.input.splits import checked_splits
from holdback.formats.input.typing.rows import RowTyper
from holdback.nodes.source.config import SourceConfig
from holdback.plan.document import Document
from holdback.starting.guess.evidence import Evidence
from holdback.values import LINE

SAMPLE_FILES, SAMPLE_ROWS, SAMPLE_BYTES = 4, 1024, 8 * 2**20
_SAMPLE_BLOCK, _BLOCK = 2**16, 4 * 2**20
_FORMATS = ("csv", "json", "xml")


class Candidate(NamedTuple):
    field: str  # as SOURCE.COLUMN
    config: SourceConfig
    input: Input  # it reads a `numeric` column as a decimal, for which every format gives the digits
    evidence: Evidence


def candidates_in(document: Document) -> Iterator[Candidate]:
    nodes = document.data.get("nodes") if isinstance(document.data, dict) else None
    if not isinstance(nodes, list):
        raise Refused(f"{document.path} has no list of `nodes`", remedy="give the path of a pipeline file")
    for node in nodes:
        if not isinstance(node, dict) or node.get("type") != "source":
            continue
        name = convert(node.get("name"), str, at=node)
        config = convert(node.get("config"), SourceConfig, at=name)
        columns = _declared(config.schema)
        if numeric := [column for column in columns if column.type_name == "numeric"]:
            schema = [structs.replace(one, type="nullable(decimal)") if one in numeric else one for one in columns]
            input_ = Input(structs.replace(config, schema=schema), node=name, folder=document.folder)
            for column in numeric:
                yield Candidate(f"{name}.{column.name}", config, input_, Evidence(column, input_.reader.dialect))


def select(candidates: Sequence[Candidate], fields: Sequence[str]) -> list[Candidate]:
    """Without `fields`, all that can be guessed."""
    known = {one.field: one for one in candidates if one.input.format.name in _FORMATS}
    if not known:
        remedy = "give a column `type: numeric` to have its type proposed"
        raise Refused("no CSV, JSON or XML Source has a `numeric` column", remedy=remedy)
    for field in fields:
        if field not in known:
            fault = f"`{field}` is not a `numeric` column of a CSV, JSON or XML Source"
            raise Refused(fault, remedy=did_you_mean(field, known))
    return [known[field] for field in dict.fromkeys(fields or known)]


def gather_evidence(candidates: Sequence[Candidate], document: Document, *, everything: bool) -> None:
    handling = document.data.get("error_handling")
    continues = isinstance(handling, dict) and handling.get("strategy") == "continue"
    for input_, config in {one.input: one.config for one in candidates}.items():
        own = [one.evidence for one in candidates if one.input is input_]
        # As `any`, each value stays as it was written, once `null_values` and `split_values` have had their say.
        columns = [Column(one.column.name, "any", one.column.source_name, multiple=one.column.multiple) for one in own]
        splits, _ = checked_splits(config, input_.schema, input_.format)
        typer = RowTyper(columns, input_.reader.dialect, (), splits)
        try:
            for cells in _cells(input_, everything, continues):
                rows = typer.typed(cells).passed
                for evidence in own:
                    evidence.weigh(rows[evidence.column.name])
        except Refused as error:  # for this command, a missing file is unreadable input too
            raise Fatal(error.message, code=error.code, at=error.place, remedy=error.remedy) from None


def _cells(input_: Input, everything: bool, continues: bool) -> Iterator[pl.DataFrame]:
    """Each file has an equal share of a sample, and what the last one left. A broken line is fatal as for a run."""
    files = input_.discover()[: None if everything else SAMPLE_FILES]
    rows_left = bytes_left = 0
    for file in files:
        rows_left += SAMPLE_ROWS // len(files)
        bytes_left += SAMPLE_BYTES // len(files)
        lines_before = 0
        for block in input_.blocks(file, _BLOCK if everything else _SAMPLE_BLOCK, False):
            cells, lines = block.read()
            cells = cells if everything else cells.head(rows_left)
            if BROKEN in cells and not continues:
                for line, fault in cells.select(LINE, BROKEN).drop_nulls().iter_rows():
                    remedy = "correct it, or set `error_handling: {strategy: continue}`"
                    raise Fatal(f"{file.path}, line {lines_before + line}: the line {fault}", remedy=remedy)
            if cells.height:
                yield cells
            lines_before += lines
            rows_left -= cells.height
            bytes_left -= int(cells.estimated_size())
            if not everything and (rows_left <= 0 or bytes_left <= 0):
                break


def _declared(schema: list[Column] | str | dict[str, Any]) -> list[Column]:
    """As `load_schema` gives them, but with `numeric` still allowed."""
    if isinstance(schema, str):
        return convert(load_yaml(read_text(Path(schema), at=schema), str(schema)), list[Column], at=schema)
    return schema if isinstance(schema, list) else load_schema(schema)
