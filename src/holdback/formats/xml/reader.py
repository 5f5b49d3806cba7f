"""Reading XML. Expat checks the document, and Polars takes it apart, so no Python runs for an element."""

import logging
from collections.abc import Iterator
from typing import Literal

import polars as pl
from msgspec import Struct

from holdback.config import Model
from holdback.errors import Refused
from holdback.formats.input.fanning import fanned
from holdback.formats.input.fields import Fields, piece_bytes
from holdback.formats.input.files import InputFile
from holdback.formats.input.reader import Block, FormatReader, Reading, Records
from holdback.formats.schema import Column
from holdback.formats.xml.cutter import Cutter, Run
from holdback.formats.xml.document import Document, xml_file
from holdback.formats.xml.fields import HAS_TEXT, fields_of
from holdback.formats.xml.outline import likely_record_path
from holdback.formats.xml.shape import XmlShape
from holdback.formats.xml.syntax import NAME
from holdback.formats.xml.tags import DEPTH
from holdback.values import LINE
from holdback.wording import cut

_warn = logging.getLogger("holdback").warning


class Options(Model, frozen=True):
    record_path: str | None = None
    attribute_prefix: str = "@"
    namespace_handling: Literal["strip", "qualify"] = "strip"


class Reader(FormatReader):
    def __init__(self, reading: Reading) -> None:
        super().__init__(reading)
        self.options = reading.options_as(Options)
        self.path = _names(self.options.record_path)
        self.prefix = str(self.options.attribute_prefix)

    def as_read(self, text: pl.Expr, column: Column) -> pl.Expr:
        return text.str.strip_chars().replace("", None)

    def blocks(self, file: InputFile, block_bytes: int, extras: bool) -> Iterator[Block]:
        shape = XmlShape(self.reading.columns, self.reading.split_to_rows, extras)
        if shape.splits:
            return fanned(self.fields(file, block_bytes), shape, block_bytes)
        return (_Block(run, self.prefix, shape) for run in self._runs(file, block_bytes))

    def fields(self, file: InputFile, block_bytes: int) -> Iterator[Fields]:
        """The records before any split."""
        return (fields_of(run, self.prefix) for run in self._runs(file, block_bytes))

    def _runs(self, file: InputFile, block_bytes: int) -> Iterator[Run]:
        found = warned = False
        with xml_file(file).open() as text:
            cutter = Cutter(Document(text), self.path, self.options.namespace_handling == "qualify")
            for run in cutter.runs(piece_bytes(block_bytes)):
                found = True
                if not warned and len(rows := run.tags.filter(DEPTH == 0).filter(HAS_TEXT)["row"]):
                    message = "%s, line %d: text that stands directly inside a record's element is not read"
                    _warn(message, file.path, run.records[LINE][rows[0]])
                    warned = True
                yield run
        if not found:
            message = "%s has no element at the `record_path` `%s`, so it gives no rows; its root element is `%s`"
            likely = likely_record_path(file, cutter.qualified)
            hint = f". Did you mean `{cut(likely, 200)}`?" if "/" in likely else ""
            _warn(message + "%s", file.path, self.options.record_path, cutter.root[:80], hint)


class _Block(Struct, frozen=True):
    """Its lines are those of the file, so it adds none for the blocks that follow."""

    run: Run
    attribute_prefix: str
    shape: XmlShape

    @property
    def size(self) -> int:
        return int(self.run.tags.estimated_size())

    def read(self) -> Records:
        return Records(self.shape.cells(fields_of(self.run, self.attribute_prefix)), 0)


def _names(path: str | None) -> list[str]:
    if path is None:
        return []
    names = path.split("/")
    if "::" in path or not pl.Series(names).str.contains(NAME).all():
        remedy = "write only the names of elements from the root down, joined by /, as in `library/books/book`"
        raise Refused(f"`{path}` is not an XML `record_path`", code="E363", at=path, remedy=remedy)
    return names
