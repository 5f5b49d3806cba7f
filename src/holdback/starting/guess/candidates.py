"""`guess`: int or float for the columns that a pipeline declares `numeric`."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl
from msgspec import structs

from holdback.config import convert, load_yaml, read_text
from holdback.errors import Fatal, Refused, did_you_mean
from holdback.formats import BROKEN, Column, Input, InputFile, load_schema
from holdback.formats.input.splits import checked_splits
from holdback.formats.input.typing.rows import RowTyper
from holdback.formats.schema import Nullable
from holdback.nodes.source.config import SourceConfig
from holdback.plan.document import Document, read_document
from holdback.starting.guess.editing import replace_word, word_offset
from holdback.starting.guess.evidence import Evidence
from holdback.values import ANY, LINE, text

SAMPLE_FILES, SAMPLE_ROWS, SAMPLE_BYTES = 4, 1024, 8 * 2**20
_SAMPLE_BLOCK, _BLOCK = 2**16, 4 * 2**20
_FORMATS = ("csv", "json", "xml")


class _Source(NamedTuple):
    config: SourceConfig
    columns: list[Column]
    input: Input  # it reads a `numeric` column as a decimal, for which every format gives the digits


class _Open(NamedTuple):
    source: str
    evidence: Evidence
    inline: bool

    @property
    def field(self) -> str:
        return f"{self.source}.{self.evidence.column.name}"

    @property
    def declaration(self) -> str:
        """The YAML scalar that holds the word."""
        declared = self.evidence.column.type
        return declared.nullable if isinstance(declared, Nullable) else declared


class Guess:
    def __init__(self, pipeline: Path, fields: Sequence[str], *, everything: bool) -> None:
        self.document, self.everything = read_document(pipeline), everything
        sources = dict(_sources(self.document))
        self.candidates = [
            _Open(name, Evidence(column, source.input.reader.dialect), not isinstance(source.config.schema, str))
            for name, source in sources.items()
            for column in source.columns
            if column.type_name == "numeric"
        ]
        self.selected = _select([one for one in self.candidates if _is_guessable(sources[one.source])], fields)
        for name, source in sources.items():
            if evidence := [one.evidence for one in self.selected if one.source == name]:
                self._gather(source, evidence)

    @property
    def resolved(self) -> bool:
        return all(one.evidence.proposed_type for one in self.selected)

    def as_json(self) -> dict[str, Any]:
        def owner(evidence: Evidence) -> dict[str, Any]:
            return {
                "proposed_type": evidence.proposed_type,
                "unresolved_reasons": list(evidence.reasons),
                "examples": {reason: value[:80] for reason, value in evidence.reasons.items() if value},
                "values_read": evidence.values,
            }

        fields = [{"field": one.field, "owners": [owner(one.evidence)]} for one in self.selected]
        return {"outcome": "resolved" if self.resolved else "unresolved", "fields": fields}

    def obstacle(self) -> str | None:
        """Why `write` cannot be used."""
        one, *others = self.selected
        if others:
            return "it takes one column at a time; choose one with --field"
        if not one.inline:
            return f"`{one.field}` is declared in a schema file; edit that file"
        if not self.resolved:
            return f"`{one.field}` is unresolved"
        places = [getattr(other.declaration, "place", None) for other in self.candidates]
        if places.count(getattr(one.declaration, "place", None)) > 1:
            return f"`{one.field}` shares its declaration with another column, through an alias"
        if word_offset(self.document, one.declaration, "numeric") is None:
            return f"a `${{NAME}}` hides where the type of `{one.field}` is written"
        return None

    def write(self) -> None:
        (one,) = self.selected
        replace_word(self.document, one.declaration, "numeric", str(one.evidence.proposed_type))

    def _gather(self, source: _Source, evidence: list[Evidence]) -> None:
        # As `any`, each value stays as it was written, once `null_values` and `split_values` have had their say.
        columns = [
            Column(one.column.name, "any", one.column.source_name, multiple=one.column.multiple) for one in evidence
        ]
        splits, _ = checked_splits(source.config, source.input.schema, source.input.format)
        typer = RowTyper(source.input.node, columns, source.input.reader.dialect, (), splits)
        for cells in self._cells(source.input):
            rows = typer.typed(cells).passed
            for one in evidence:
                boxes = rows[one.column.name]
                if one.column.multiple:
                    one.weigh(pl.Series([None] * boxes.has_nulls(), dtype=pl.String))
                    boxes = boxes.drop_nulls().explode(empty_as_null=False)
                one.weigh(boxes.to_frame().select(text(pl.first(), ANY)).to_series(), one.column.multiple)

    def _cells(self, input_: Input) -> Iterator[pl.DataFrame]:
        try:
            files = input_.discover()[: None if self.everything else SAMPLE_FILES]
            rows, size = SAMPLE_ROWS, SAMPLE_BYTES
            for number, file in enumerate(files):
                least_rows, least_size = (left - left // (len(files) - number) for left in (rows, size))
                for cells in self._cells_of(input_, file):
                    cells = cells if self.everything else cells.head(rows - least_rows)
                    _stop_at_broken_line(cells, file, self.document)
                    yield cells
                    rows, size = rows - cells.height, size - int(cells.estimated_size())
                    if not self.everything and (rows <= least_rows or size <= least_size):
                        break
        except Refused as error:
            raise Fatal(error.message, code=error.code, at=error.place, remedy=error.remedy) from None

    def _cells_of(self, input_: Input, file: InputFile) -> Iterator[pl.DataFrame]:
        before = 0
        for block in input_.blocks(file, _BLOCK if self.everything else _SAMPLE_BLOCK, False):
            cells, lines = block.read()
            if cells.height:
                yield cells.with_columns(pl.col(LINE) + before)
            before += lines


def _stop_at_broken_line(cells: pl.DataFrame, file: InputFile, document: Document) -> None:
    """As a run would. Under `continue`, such a line is held back whatever the types are."""
    handling = document.data.get("error_handling")
    if BROKEN in cells and not (isinstance(handling, dict) and handling.get("strategy") == "continue"):
        for line, fault in cells.select(LINE, BROKEN).drop_nulls().iter_rows():
            remedy = "correct it, or set `error_handling: {strategy: continue}`"
            raise Fatal(f"{file.path}, line {line}: the line {fault}", remedy=remedy)


def _sources(document: Document) -> Iterator[tuple[str, _Source]]:
    """Those that have a `numeric` column."""
    nodes = document.data.get("nodes") if isinstance(document.data, dict) else None
    if not isinstance(nodes, list):
        raise Refused(f"{document.path} has no list of `nodes`", remedy="give the path of a pipeline file")
    for node in nodes:
        if not isinstance(node, dict) or node.get("type") != "source":
            continue
        name = convert(node.get("name"), str, at=node)
        config = convert(node.get("config"), SourceConfig, at=name)
        columns = _declared(config.schema)
        if any(column.type_name == "numeric" for column in columns):
            digits = [structs.replace(c, type="nullable(decimal)") if c.type_name == "numeric" else c for c in columns]
            input_ = Input(structs.replace(config, schema=digits), node=name, folder=document.folder)
            yield name, _Source(config, columns, input_)


def _is_guessable(source: _Source) -> bool:
    return source.input.format.name in _FORMATS


def _select(candidates: list[_Open], fields: Sequence[str]) -> list[_Open]:
    if not candidates:
        remedy = "give a column `type: numeric` to have its type proposed"
        raise Refused("no CSV, JSON or XML Source has a `numeric` column", remedy=remedy)
    known = {one.field: one for one in candidates}
    for field in fields:
        if field not in known:
            fault = f"`{field}` is not a `numeric` column of a CSV, JSON or XML Source"
            raise Refused(fault, remedy=did_you_mean(field, known))
    return [known[field] for field in dict.fromkeys(fields)] or candidates


def _declared(schema: list[Column] | str | dict[str, Any]) -> list[Column]:
    """As `load_schema` gives them, but with `numeric` still allowed."""
    if isinstance(schema, str):
        return convert(load_yaml(read_text(Path(schema), at=schema), str(schema)), list[Column], at=schema)
    return schema if isinstance(schema, list) else load_schema(schema)
