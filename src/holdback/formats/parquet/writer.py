"""Writing Parquet, a row group at a time."""

import weakref
from collections.abc import Iterator
from contextlib import suppress
from queue import Queue, ShutDown
from threading import Thread
from typing import Any

import polars as pl
from polars.io.plugins import register_io_source

from holdback.config import Model
from holdback.formats.output.encoder import Document, Encoder
from holdback.formats.output.ordinary import ordinary_frame
from holdback.formats.output.streams import Stream
from holdback.formats.output.table import Table

ROW_GROUP_BYTES = 20 * 2**20
_MOST_GROUP_ROWS = 131_072
_SAMPLE_ROWS = 256
_CELL_BYTES = 16


class Options(Model, frozen=True):
    """There are none."""


class ParquetEncoder(Encoder[pl.DataFrame]):
    has_fixed_columns = True

    def encode(self, table: Table) -> pl.DataFrame:
        return ordinary_frame(table)

    def open(self, stream: Stream, blank: Table, with_header: bool) -> Document[pl.DataFrame]:
        if not blank.fields:
            raise self.layout.fatal("has no columns to write", "shorten `exclude`")
        return _ParquetDocument(stream, self.encode(blank))


class _ParquetDocument:
    """Polars' writer pulls its rows, so it runs on a thread of its own and is fed through a short queue."""

    size = 0

    def __init__(self, stream: Stream, blank: pl.DataFrame) -> None:
        self._stream = stream
        self._pending = blank
        self._sink: _Sink | None = None

    def write(self, body: pl.DataFrame) -> None:
        # Whole row groups in one chunk each: then the file does not depend on where batches end.
        self._pending = self._pending.vstack(body)
        if self._pending.height >= _SAMPLE_ROWS:
            sink = self._started()
            while self._pending.height >= sink.group_rows:
                sink.put(self._pending.head(sink.group_rows).rechunk())
                self._pending = self._pending.slice(sink.group_rows)

    def close(self) -> None:
        sink = self._started()
        sink.put(self._pending.rechunk())
        sink.finish()
        if sink.error:
            raise sink.error

    def _started(self) -> _Sink:
        if self._sink is None:
            self._sink = _Sink(self._stream, self._pending.schema, _group_rows(self._pending.head(_SAMPLE_ROWS)))
            weakref.finalize(self, self._sink.finish)  # a run that fails never closes its files
        return self._sink


def _group_rows(sample: pl.DataFrame) -> int:
    """A row group is held in memory, so long rows get shorter groups."""
    text_bytes = sum(_text_bytes(column) for column in sample)
    row_bytes = _CELL_BYTES * sample.width + text_bytes // max(sample.height, 1)
    return min(max(ROW_GROUP_BYTES // row_bytes, _SAMPLE_ROWS), _MOST_GROUP_ROWS)


def _text_bytes(values: pl.Series) -> int:
    if values.dtype == pl.String:
        return int(values.str.len_bytes().cast(pl.Int64).sum())
    if values.dtype == pl.List(pl.String):
        return _text_bytes(values.list.join(" " * _CELL_BYTES))
    return 0


class _Sink:
    def __init__(self, stream: Stream, schema: pl.Schema, group_rows: int) -> None:
        self.error: BaseException | None = None
        self.group_rows = group_rows
        self._stream = stream
        self._groups: Queue[pl.DataFrame] = Queue(maxsize=1)
        self._thread = Thread(target=self._run, args=(schema,), daemon=True)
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

    def _run(self, schema: pl.Schema) -> None:
        file: Any = self
        try:
            register_io_source(self._source, schema=schema).sink_parquet(file, row_group_size=self.group_rows)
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
