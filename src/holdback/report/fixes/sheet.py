"""The fixes file. It is read like any Source's, so it may be saved again in whichever way a spreadsheet likes."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import polars as pl

from holdback.commit.delivery import Delivery
from holdback.commit.execution import Execution
from holdback.commit.publication import Publication
from holdback.errors import Fatal, Place, Refused
from holdback.formats import BROKEN, Column, Input, Output, SinkFormat, SourceFormat
from holdback.formats.output.table import Table as OutputTable
from holdback.formats.registry import extension_of, is_known_extension
from holdback.formats.xlsx.parts import TEXT_STYLE
from holdback.formats.xlsx.writer import MAX_CELL_CHARACTERS, XlsxEncoder
from holdback.runtime import Engine, Notes, Rows, Stream, Table, park
from holdback.values import ANY, EXTRAS, LINE, MAP, STRING, Columns, box, text

COLUMNS: Columns = {
    **dict.fromkeys(("source", "row", "column", "file", "line", "key", "reason", "was"), STRING),
    "now": ANY,  # a workbook may hold a number or a date there
    "check": STRING,
}
WHOLE_LINE, EMPTY, DROP = "*", "<empty>", "<drop>"

_NEEDED = ("source", "row", "column", "now")
# What a spreadsheet would run as a formula, or turn into a number or a date that reads differently.
_CHANGED_BY_SPREADSHEETS = (
    r"^(\s*[=+\-@]|[\t\r]|0[0-9]+$|[0-9]{12,}$|[0-9.]+[eE][+-]?[0-9]+$|[0-9]{1,2}[-/][0-9]{1,2}$)"
)
_REMEDY = "it must be a table with the columns source, row, column and now, saved as xlsx or as CSV in UTF-8"


def format_of(path: str) -> str:
    extension = extension_of(path)
    if is_known_extension(path) and extension not in (".csv", ".tsv", ".xlsx"):
        raise Refused(f"{path} cannot be a fixes file", remedy="give it a name that ends in .csv or .xlsx")
    return "xlsx" if extension == ".xlsx" else "csv"


def read_sheet(path: str, engine: Engine) -> Table:
    """With COLUMNS, LINE, and the user's own columns as EXTRAS."""
    schema = [Column(name, "string" if name in _NEEDED else "nullable(string)") for name in COLUMNS]
    reader = Input(SourceFormat(schema=schema, type=format_of(path), path=path), node="fixes", folder=Path())
    if not Path(path).is_file():
        raise Refused(f"there is no fixes file {path}", remedy="`holdback fix` writes one")

    def frames() -> Iterator[pl.DataFrame]:
        lines_before = 0
        for block in reader.blocks(reader.discover()[0], engine.limits.block_bytes, extras=True):
            cells, lines = block.read()
            cells = cells.with_columns((pl.col(LINE) + lines_before).cast(pl.UInt32))
            lines_before += lines
            for line, fault in cells[[LINE, BROKEN]].drop_nulls().iter_rows() if BROKEN in cells else ():
                remedy = "put a value that holds the delimiter in double quotes"
                raise Refused(f"{path} line {line} {fault}", at=Place(path, line), remedy=remedy)
            yield cells.select(*(_cell(name, cells.schema[name]) for name in COLUMNS), LINE, EXTRAS)
        yield pl.DataFrame(schema={**dict.fromkeys(COLUMNS, pl.String), LINE: pl.UInt32, EXTRAS: MAP.dtype})

    try:
        return park(Stream(engine, (partial(_given, frame) for frame in frames()), 1))
    except (Refused, Fatal) as error:
        if error.place is not None:
            raise
        raise Refused(f"cannot use the fixes file: {error.message}", remedy=_REMEDY) from None


def write_sheet(path: str, rows: Rows, execution: Execution) -> None:
    """The file is replaced whole, or not at all."""
    format = format_of(path)
    options = {"delimiter": "\t"} if extension_of(path) == ".tsv" else None
    config = SinkFormat(path=path.replace("{", "{{").replace("}", "}}"), type=format, options=options)
    output = Output(config, node="fixes", columns=COLUMNS, may_have_extras=True)
    if format == "xlsx":
        output.encoder = _TextCells(output.layout)
    inputs = [file.location for *_, file in execution.files if file.location]
    with Publication(execution.execution_id, protected=inputs) as publication:
        publication.claim(output.targets(execution.naming))
        delivery = Delivery(execution.naming, publication.create, keeps_frames=False)
        delivery.write(None, output, rows.map(_within_cells if format == "xlsx" else _as_text), has_extras=True)
        publication.publish(lambda *_: b"")


def _cell(name: str, dtype: pl.DataType) -> pl.Expr:
    boxed = box(pl.col(name), STRING) if dtype == pl.String else pl.col(name).struct[0]
    return (boxed if COLUMNS[name] == ANY else text(boxed, ANY)).alias(name)


def _given(frame: pl.DataFrame, _: Notes) -> list[pl.DataFrame]:
    return [frame]


def _as_text(rows: pl.DataFrame) -> pl.DataFrame:
    shown = pl.col("source", "column", "file", "key", "reason", "was")
    return rows.with_columns(shown.str.replace(_CHANGED_BY_SPREADSHEETS, "'$0"))


def _within_cells(rows: pl.DataFrame) -> pl.DataFrame:
    """A character may count twice towards a cell's limit."""
    shown, most = pl.col("key", "reason", "was"), MAX_CELL_CHARACTERS // 2 - 1
    return rows.with_columns(pl.when(shown.str.len_chars() <= most).then(shown).otherwise(shown.str.head(most) + "…"))


class _TextCells(XlsxEncoder):
    """Empty cells are formatted as text, so that a typed 007 keeps its zeros."""

    def lines(self, table: OutputTable) -> pl.Series:
        styled = {"<c/>": f'<c s="{TEXT_STYLE}"/>', '<c t="inlineStr">': f'<c s="{TEXT_STYLE}" t="inlineStr">'}
        return super().lines(table).str.replace_many(styled)
