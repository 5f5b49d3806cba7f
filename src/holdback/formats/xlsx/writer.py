"""Writing a workbook of one sheet.

The sheet's XML is built on whole columns and streamed into the archive; the libraries for this take a cell at a time.
No formula element is ever written. A value that Excel's numbers would change is written as text.
"""

import re
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from datetime import datetime
from functools import partial
from typing import Any
from zipfile import ZIP64_LIMIT, ZIP_DEFLATED, ZipFile, ZipInfo

import polars as pl

from holdback.config import Model
from holdback.errors import Fatal, Refused
from holdback.formats.output.encoder import Document, Fault, Frame, Layout, Lines, TextDocument, TextEncoder
from holdback.formats.output.joining import Cells, plain_text
from holdback.formats.output.series import by_kind, choose, concat
from holdback.formats.output.streams import Stream
from holdback.formats.output.table import Field, Table
from holdback.formats.xlsx import parts
from holdback.formats.xlsx.parts import MAX_ROWS
from holdback.formats.xml.syntax import FORBIDDEN, IN_TEXT, escaped
from holdback.values import Kind, Type
from holdback.values.series import nulls

MAX_CELL_CHARACTERS = 32_767
MAX_SHEET_BYTES = ZIP64_LIMIT - 2**16  # beyond it the archive needs an extension that not every spreadsheet reads

_EXACT_DIGITS = 15
_DAY = 86_400_000_000
_DAY_ZERO = datetime(1899, 12, 30)
_FIRST_TRUE_DAY = datetime(1900, 3, 1)  # Excel believes in 29 February 1900, so earlier days are off by one
_ESCAPES = IN_TEXT | {"\r": "&#13;"} | {character: f"_x{ord(character):04X}_" for character in FORBIDDEN}


class Options(Model, frozen=True):
    sheet: str = "Sheet1"


class XlsxEncoder(TextEncoder):
    keys = ("include_header", "repeat_header", "join_values")
    has_fixed_columns = True

    def __init__(self, layout: Layout) -> None:
        super().__init__(layout)
        self._cells = Cells(layout)
        self._sheet = sheet = layout.options_as(Options).sheet
        if not re.fullmatch(r"(?!')[^\[\]:*?/\\\x00-\x1f]{1,31}(?<!')", sheet):
            remedy = r"use 1 to 31 characters, without [ ] : * ? / \ and with no ' at either end"
            raise Refused(f"Excel does not allow `{sheet[:40]}` as a sheet's name", at=sheet, remedy=remedy)

    def can_fail(self, name: str, type: Type) -> bool:
        return type.kind in (Kind.STRING, Kind.ARRAY, Kind.ANY)

    def faults(self, field: Field) -> Iterator[Fault]:
        yield from self._cells.faults(field)
        too_long = _too_long(self._cells.text(field.name, field.values, field.type))
        yield Fault(too_long, f"it is longer than the {MAX_CELL_CHARACTERS:,} characters that a cell holds")

    def frame(self, blank: Table, with_header: bool) -> Frame:
        head, tail = parts.sheet_frame(len(blank.fields))
        if with_header:
            names = pl.Series([field.name for field in blank.fields], dtype=pl.String)
            head += f"<row>{''.join(_text_cells(names))}</row>"
        return Frame(head.encode(), tail.encode())

    def lines(self, table: Table) -> pl.Series:
        cells = [self._cells_of(name, values, type).fill_null("<c/>") for name, type, values in table.fields]
        return concat("<row>", *cells or [nulls(table.height)], "</row>", skip_nulls=True)

    def open(self, stream: Stream, blank: Table, with_header: bool) -> Document[Lines]:
        return _Workbook(stream, self._sheet, self.frame(blank, with_header), MAX_ROWS - with_header, self.layout)

    def _cells_of(self, name: str, values: pl.Series, type: Type) -> pl.Series:
        match type.kind:
            case Kind.ANY:
                return by_kind(values, partial(self._cells_of, name))
            case Kind.BOOL:
                return concat('<c t="b"><v>', values.cast(pl.UInt8).cast(pl.String), "</v></c>")
            case Kind.FLOAT:
                return _numbers_or_text(values.is_finite(), "0", values.cast(pl.String), plain_text(values, type))
            case Kind.INT | Kind.DECIMAL:
                text = plain_text(values, type)
                digits = text.str.replace_all(r"[-.]", "").str.strip_chars("0").str.len_bytes()
                scale = text.str.extract(r"\.(.*)").str.len_bytes().fill_null(0)
                return _numbers_or_text(
                    digits <= _EXACT_DIGITS, (scale + parts.WHOLE_STYLE).cast(pl.String), text, text
                )
            case Kind.DATE | Kind.DATETIME:
                moments = values.cast(pl.Datetime("us"))
                elapsed = (moments - _DAY_ZERO).dt.total_microseconds()
                exact = (moments >= _FIRST_TRUE_DAY) & (elapsed % 1000 == 0)  # Excel keeps milliseconds
                style = parts.DATE_STYLE if type.kind is Kind.DATE else parts.DATETIME_STYLE
                return _numbers_or_text(exact, str(style), (elapsed / _DAY).cast(pl.String), plain_text(values, type))
        return _text_cells(self._cells.text(name, values, type))


def _too_long(texts: pl.Series) -> pl.Series:
    """Excel counts in UTF-16, where the rarer characters take two places."""
    if not (may_be := texts.str.len_bytes() > MAX_CELL_CHARACTERS).any():
        return may_be
    return texts.str.len_chars() + texts.str.count_matches(r"[\x{10000}-\x{10ffff}]") > MAX_CELL_CHARACTERS


def _numbers_or_text(exact: pl.Series, style: pl.Series | str, numbers: pl.Series, texts: pl.Series) -> pl.Series:
    cells = concat('<c s="', style, '"><v>', numbers, "</v></c>")
    return cells if exact.all() else choose(exact, cells, _text_cells(texts))


def _text_cells(texts: pl.Series) -> pl.Series:
    # `_x000A_` is how a workbook spells a character, so text that looks like it has its underscore spelled that way.
    texts = texts.str.replace_all(r"_(x[0-9A-Fa-f]{4})", "_x005F_$1")
    return concat('<c t="inlineStr"><is><t xml:space="preserve">', escaped(texts, _ESCAPES), "</t></is></c>")


class _Workbook:
    size = 0

    def __init__(self, stream: Any, sheet: str, frame: Frame, room: int, layout: Layout) -> None:
        self._room = room
        self._layout = layout
        self._archive = ExitStack()
        weakref.finalize(self, _abandon, self._archive)  # a run that fails never closes its files
        archive = self._archive.enter_context(ZipFile(stream, "w"))
        for name, text in parts.other_parts(sheet).items():
            archive.writestr(_member(name), text)
        self._sheet = TextDocument(self._archive.enter_context(archive.open(_member(parts.SHEET), "w")), frame)

    def write(self, body: Lines) -> None:
        self._room -= len(body)
        if self._room < 0 or self._sheet.size + sum(map(len, body.chunks)) > MAX_SHEET_BYTES:
            what = f"has more than one sheet holds: {MAX_ROWS:,} rows with the header, or 2 GB of cells"
            raise self._layout.fatal(what, "write CSV or Parquet, or add `split: {max_records: 500000}` to a Sink")
        self._sheet.write(body)

    def close(self) -> None:
        self._sheet.close()
        self._archive.close()


def _member(name: str) -> ZipInfo:
    member = ZipInfo(name)  # dated 1980, so that the same rows give the same bytes
    member.compress_type = ZIP_DEFLATED
    member.compress_level = 3
    return member


def _abandon(archive: ExitStack) -> None:
    with suppress(Fatal, OSError, ValueError):
        archive.close()


ENCODER = XlsxEncoder
