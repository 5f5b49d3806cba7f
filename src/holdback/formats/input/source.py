"""A Source's input: its files, their blocks, and the typing of their cells."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import polars as pl
from msgspec import Struct, structs

from holdback.errors import Fatal, Refused
from holdback.formats.input.config import SourceFormat
from holdback.formats.input.discovery import Discovery
from holdback.formats.input.files import InputFile
from holdback.formats.input.header import refuse_shadowed
from holdback.formats.input.reader import Block, FormatReader, ReadBlock, Reading, Records
from holdback.formats.input.splits import checked_splits
from holdback.formats.input.text import Piece, TextBlock
from holdback.formats.input.typing.rows import Rejections, RowTyper
from holdback.formats.registry import Format, choose_format, extension_of, is_known_extension
from holdback.formats.schema import Column, load_schema
from holdback.values import EXTRAS, LINE, Columns


class Input:
    """Making one does every check that needs no data."""

    def __init__(self, config: SourceFormat, *, node: str, folder: Path, date_formats: Sequence[str] = ()) -> None:
        _refuse_unsupported(config, node)
        self.node, self.on_unmapped = node, config.on_unmapped.mode
        self.discovery = Discovery(config, node, folder)
        self.format = _format(config, self.discovery.named, node)
        self.schema = load_schema(config.schema)
        _check_columns(self.schema, node)
        self.columns: Columns = {column.name: column.value_type for column in self.schema}
        splits, split_to_rows = checked_splits(config, self.schema, self.format)
        self.reading = Reading(node, self.schema, self.format.options, split_to_rows)
        self.reader = _reader_of(self.format, self.reading)
        self.may_have_extras = self.on_unmapped == "auto_widen" and self.reader.may_have_extras
        self.typer = RowTyper(self.schema, self.reader.dialect, date_formats, splits)

    def discover(self, replacement: object = None) -> list[InputFile]:
        """`replacement` stands in for the Source's own files: a path, or an Arrow stream such as a data frame."""
        if replacement is None:
            return self.discovery.files()
        if not isinstance(replacement, str | os.PathLike):
            from holdback.formats.input.frames import frame_file

            return [frame_file(replacement, self.node)]
        path = os.fsdecode(replacement)
        file = self.discovery.replacement(path)
        own = {extension_of(name) for name in (*self.discovery.named, self.discovery.config.glob or "")}
        if is_known_extension(path) and extension_of(path) not in own:
            other = choose_format(None, path)
            if other.name != self.format.name:
                file = structs.replace(file, format=other)
        return [file]

    def has_extras(self, files: Sequence[InputFile]) -> bool:
        return self.may_have_extras and any(self._reader(file).has_extras(file) for file in files)

    def blocks(self, file: InputFile, block_bytes: int, extras: bool) -> Iterator[Block]:
        reader = self._reader(file)
        if extras and reader.has_header:  # an undeclared cell takes its name along, and so twice the room or more
            block_bytes = max(block_bytes // 2, 1)
        reject = self.on_unmapped == "reject"
        renamed = not reader.has_header and any(column.field != column.name for column in self.schema)
        if not ((reject or renamed) and reader.has_extras(file)):
            return reader.blocks(file, block_bytes, extras)
        blocks = reader.blocks(file, block_bytes, True)
        return (_ScreenedBlock(block, self.reading, file.path, reject, extras) for block in blocks)

    def typed(self, cells: pl.DataFrame) -> Rejections:
        """Keeps the order of the rows, and their hidden columns."""
        return self.typer.typed(cells)

    def _reader(self, file: InputFile) -> FormatReader:
        if file.frame is not None:
            from holdback.formats.input.frames import FrameReader

            return FrameReader(self.reading)
        if file.format is None:
            return self.reader
        return _reader_of(file.format, Reading(self.node, self.schema, file.format.options))


def reread(block: Block, text: str) -> pl.DataFrame | None:
    """The cells that this text would give in the block's file. None if its format has no lines of text."""
    if isinstance(block, _ScreenedBlock):
        cells = reread(block.block, text)
        return None if cells is None else structs.replace(block, block=ReadBlock(Records(cells, 0))).read().cells
    if isinstance(block, ReadBlock) and block.reread:
        return block.reread(text)
    if not isinstance(block, TextBlock):
        return None
    data = text.encode()
    return block.parser.parse(Piece(block.piece.text, 0, len(data), data)).cells


class _ScreenedBlock(Struct, frozen=True):
    """A block whose undeclared fields may be fatal."""

    block: Block
    reading: Reading
    path: str
    reject: bool
    keep_extras: bool

    @property
    def size(self) -> int:
        return self.block.size

    def read(self) -> Records:
        cells, lines = self.block.read()
        names = cells[EXTRAS].explode().struct.field("key").drop_nulls().unique(maintain_order=True)
        declared = [str(column.name) for column in self.reading.columns]
        for name in names if self.reject else names.filter(names.is_in(declared)):
            place = self._first_with(name, Records(cells, lines))
            refuse_shadowed([name], self.reading.columns, place)
            fault = f"{place} has the field `{name[:80]}`, which the Source `{self.reading.node}` does not declare"
            raise Fatal(fault, remedy="declare it, or set the `mode` of `on_unmapped` to drop or auto_widen")
        return Records(cells if self.keep_extras else cells.drop(EXTRAS), lines)

    def _first_with(self, name: str, records: Records) -> str:
        has_it = pl.col(EXTRAS).list.eval(pl.element().struct.field("key") == name).list.any()
        line = records.cells.filter(has_it)[LINE][0]
        if isinstance(block := self.block, TextBlock):
            line += block.piece.text.line_at(block.piece.start) - block.lines_before - 1
        elif records.lines:  # a table, whose fields are those of the whole file
            return self.path
        return f"line {line} of {self.path}"


def _reader_of(format_: Format, reading: Reading) -> FormatReader:
    module = format_.module("reader")
    reading.options_as(module.Options)  # so that a reader which heeds none still refuses unknown ones
    reader: FormatReader = module.Reader(reading)
    return reader


def _format(config: SourceFormat, named: list[str], node: str) -> Format:
    paths = [config.glob] if config.glob is not None else named
    if config.type is None and not paths:
        raise Refused(f"the Source `{node}` needs a `type`", at=node, remedy="add one, as in `type: csv`")
    first, *others = (choose_format(config.type, path, config.options) for path in paths or [""])
    if any(other != first for other in others):
        fault = f"the `paths` of the Source `{node}` differ in format"
        raise Refused(fault, at=node, remedy="give each its own Source")
    return first


def _refuse_unsupported(config: SourceFormat, node: str) -> None:
    if config.array_paths is not None:
        fault = f"the Source `{node}` has `array_paths`, which is not supported"
        remedy = "use `split_to_rows` for a row per item, or `multiple: true` to keep an array"
        raise Refused(fault, code="E360", at=node, remedy=remedy)
    if config.envelope is not None:
        raise Refused(f"the Source `{node}` has an `envelope`, which is not supported", at=node, remedy="remove it")
    for key, only in (("transport", "file"), ("dlq_granularity", "record")):
        value = getattr(config, key)
        value = value.get("kind", "") if isinstance(value, dict) else value
        if value != only:
            fault = f"`{key}: {str(value)[:80]}` is not supported"
            raise Refused(fault, at=value, remedy=f"the only value is `{only}`")


def _check_columns(columns: list[Column], node: str) -> None:
    if not columns:
        raise Refused(f"the `schema` of the Source `{node}` is empty", at=node, remedy="declare at least one column")
    for column in columns:
        if re.search(r"[\x00-\x1f\x7f]|^\$ck\.|^\*$|^\^.*\$$|^$", column.name):
            fault = f"{column.name[:80]!r} cannot be the name of a column"
            remedy = "choose another `name`, and put the input's own in `source_name`"
            raise Refused(fault, at=column.name, remedy=remedy)
