"""Writing CSV."""

import re
from collections.abc import Iterator

import polars as pl

from holdback.config import Model
from holdback.errors import Refused
from holdback.formats.output.encoder import Fault, Frame, Layout, TextEncoder
from holdback.formats.output.joining import Cells
from holdback.formats.output.series import by_kind, choose, concat
from holdback.formats.output.table import Field, Table
from holdback.runtime.chunks import written_by
from holdback.values import Kind, Type
from holdback.values.series import nulls

_NATIVE = (Kind.BOOL, Kind.INT, Kind.FLOAT)  # Polars writes these as we do
_FORMULA = r"^[=+\-@\t\r]"


class Options(Model, frozen=True):
    delimiter: str = ","
    escape_formulas: bool = False


class CsvEncoder(TextEncoder):
    keys = ("include_header", "repeat_header", "join_values", "max_bytes")
    has_fixed_columns = True

    def __init__(self, layout: Layout) -> None:
        super().__init__(layout)
        self._options = layout.options_as(Options)
        self._cells = Cells(layout)
        self._delimiter = delimiter = self._options.delimiter
        if len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\r\n':
            remedy = 'give one ASCII character other than a quote or a line break; a tab is "\\t"'
            raise Refused(f"the `delimiter` cannot be `{delimiter[:20]}`", at=delimiter, remedy=remedy)
        self._special = rf'["\r\n\x{ord(delimiter):02x}]'
        self._numbers_need_quotes = bool(re.fullmatch(r"[\w.-]", delimiter))

    def can_fail(self, name: str, type: Type) -> bool:
        return type.kind in (Kind.ARRAY, Kind.ANY)

    def faults(self, field: Field) -> Iterator[Fault]:
        return self._cells.faults(field)

    def frame(self, blank: Table, with_header: bool) -> Frame:
        if not with_header:
            return Frame()
        names = self._quoted(self._defused(pl.Series([field.name for field in blank.fields], dtype=pl.String)))
        return Frame(head=(self._delimiter.join(names) or '""').encode() + b"\n")

    def lines(self, table: Table) -> pl.Series:
        cells = [self._quoted(self._text(*field)).fill_null("") for field in table.fields]
        lines = concat(*cells or [nulls(table.height).fill_null("")], separator=self._delimiter)
        return concat(choose(lines == "", '""', lines), "\n")  # a blank line would not be read as a row

    def chunks(self, table: Table) -> list[bytes]:
        if len(table.fields) < 2 or self._numbers_need_quotes:
            return super().chunks(table)
        frame = pl.DataFrame({str(number): self._column(field) for number, field in enumerate(table.fields)})
        return written_by(frame.write_csv, include_header=False, separator=self._delimiter, float_scientific=False)

    def measured(self, table: Table) -> tuple[bytes, pl.Series]:
        text = b"".join(self.chunks(table))
        lines = pl.Series([text]).cast(pl.String).str.split("\n", inclusive=True)[0]
        return (text, lines.str.len_bytes()) if len(lines) == table.height else super().measured(table)

    def _column(self, field: Field) -> pl.Series:
        """In a type that Polars writes correctly, and the one that it writes fastest."""
        if field.type.kind in _NATIVE or field.type.scale is not None:
            return field.values
        if field.type.kind is Kind.DECIMAL:
            scales = field.values.struct.field("scale")
            if isinstance(scale := scales.min(), int) and scale == scales.max():
                return field.values.struct.field("value").cast(pl.Decimal(38, scale))
        text = self._text(*field)
        return choose(empty, None, text) if (empty := text == "").any() else text  # Polars would quote an empty text

    def _text(self, name: str, type: Type, values: pl.Series) -> pl.Series:
        if type.kind is Kind.ANY:
            return by_kind(values, lambda held, kind: self._text(name, kind, held))
        text = self._cells.text(name, values, type)
        return self._defused(text) if type.kind in (Kind.STRING, Kind.ARRAY) else text

    def _defused(self, text: pl.Series) -> pl.Series:
        return text.str.replace(_FORMULA, "'$0") if self._options.escape_formulas else text

    def _quoted(self, text: pl.Series) -> pl.Series:
        special = text.str.contains(self._special)
        if not special.any():
            return text
        return choose(special, concat('"', text.str.replace_all('"', '""', literal=True), '"'), text)


ENCODER = CsvEncoder
