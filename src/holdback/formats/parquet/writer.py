"""Writing Parquet, a row group at a time."""

import weakref
from collections.abc import Iterator
from contextlib import suppress
from queue import Queue, ShutDown
from threading import Thread
from typing import Any

import polars as pl
from polars.io.plugins import register_io_source

from holdback.config import Model, convert
from holdback.formats.json.writer_values import JsonValues
from holdback.formats.output.encoder import Document, Encoder, Layout
from holdback.formats.output.series import as_text, by_kind, choose, contents, regroup
from holdback.formats.output.streams import Stream
from holdback.formats.output.table import Table
from holdback.values import Kind, Type

ROW_GROUP_CELLS = 1_000_000
_ROW_GROUP_ROWS = (1_000, 131_072)


class Options(Model, frozen=True):
    pass


class ParquetEncoder(Encoder[pl.DataFrame]):
    has_fixed_columns = True

    def __init__(self, layout: Layout) -> None:
        super().__init__(layout)
        convert(dict(layout.options), Options, at=layout.config.path)

    def encode(self, table: Table) -> pl.DataFrame:
        return ordinary_frame(table)

    def open(self, stream: Stream, blank: Table, with_header: bool) -> Document[pl.DataFrame]:
        if not blank.fields:
            raise self.layout.fatal("has no columns to write", "shorten `exclude`")
        return _ParquetDocument(stream, self.encode(blank))


def ordinary_frame(table: Table) -> pl.DataFrame:
    """The types follow from the plan alone, so that every batch and every day's file has the same ones."""
    return pl.DataFrame({name: _ordinary(values, type) for name, type, values in table.fields}, height=table.height)


def _ordinary(values: pl.Series, type: Type) -> pl.Series:
    match type.kind:
        case Kind.DECIMAL if type.scale is None:
            return values.struct.field("value")
        case Kind.NULL:
            return values.cast(pl.String)
        case Kind.ANY:
            return by_kind(values, _text)
        case Kind.ARRAY | Kind.MAP:
            inside = contents(values)
            items = by_kind(inside["value"], _text)
            if type.kind is Kind.MAP:
                items = pl.DataFrame({"key": inside["key"], "value": items}).to_struct()
            filled = regroup(items, inside["row"], len(values))
            lists = choose(filled.is_null(), values, filled)
            return lists.list.to_map() if type.kind is Kind.MAP else lists
    return values


def _text(values: pl.Series, type: Type) -> pl.Series:
    return JsonValues().text(values, type) if type.kind in (Kind.ARRAY, Kind.MAP) else as_text(values, type)


class _ParquetDocument:
    """Polars' writer pulls its rows, so it runs on a thread of its own and is fed through a short queue."""

    size = 0

    def __init__(self, stream: Stream, blank: pl.DataFrame) -> None:
        least, most = _ROW_GROUP_ROWS
        self._group_rows = min(max(ROW_GROUP_CELLS // blank.width, least), most)
        self._pending = blank
        self._sink = _Sink(stream, blank.schema, self._group_rows)
        self._finish = weakref.finalize(self, self._sink.finish)  # a run that fails never closes its files

    def write(self, body: pl.DataFrame) -> None:
        # Whole row groups in one chunk each: then the file does not depend on where batches end.
        self._pending = self._pending.vstack(body)
        while self._pending.height >= self._group_rows:
            self._sink.put(self._pending.head(self._group_rows).rechunk())
            self._pending = self._pending.slice(self._group_rows)

    def close(self) -> None:
        self._sink.put(self._pending.rechunk())
        self._finish()
        if self._sink.error:
            raise self._sink.error


class _Sink:
    def __init__(self, stream: Stream, schema: pl.Schema, group_rows: int) -> None:
        self.error: BaseException | None = None
        self._stream = stream
        self._groups: Queue[pl.DataFrame] = Queue(maxsize=1)
        self._thread = Thread(target=self._run, args=(schema, group_rows), daemon=True)
        self._thread.start()

    def put(self, group: pl.DataFrame) -> None:
        try:
            self._groups.put(group)
        except ShutDown:
            assert self.error is not None
            raise self.error from None

    def finish(self) -> None:
        self._groups.shutdown()
        self._thread.join()

    def write(self, data: bytes) -> int:
        try:
            return self._stream.write(data)
        except BaseException as error:
            self._fail(error)  # Polars would hand it back as an error of its own
            raise

    def flush(self) -> None:
        pass

    def _run(self, schema: pl.Schema, group_rows: int) -> None:
        file: Any = self
        try:
            register_io_source(self._source, schema=schema).sink_parquet(file, row_group_size=group_rows)
        except BaseException as error:
            self._fail(error)

    def _source(self, *_: object) -> Iterator[pl.DataFrame]:
        with suppress(ShutDown):
            while True:
                yield self._groups.get()

    def _fail(self, error: BaseException) -> None:
        self.error = self.error or error
        self._groups.shutdown(immediate=True)


ENCODER = ParquetEncoder
