"""Reading Parquet, a range of rows at a time."""

from collections.abc import Iterator

import polars as pl
from msgspec import Struct

from holdback.config import Model
from holdback.formats.input.files import InputFile
from holdback.formats.input.frames import Cells, FrameBlock
from holdback.formats.input.header import bind
from holdback.formats.input.reader import Block, FormatReader, Records
from holdback.formats.input.weights import row_weights, slices
from holdback.formats.schema import Column
from holdback.values import Kind

_WEIGHED_AT_ONCE = 2**18  # rows
_REMEDY = "check that it is a whole Parquet file"


class Options(Model, frozen=True):
    """There are none."""


class Reader(FormatReader):
    has_header = True

    def has_extras(self, file: InputFile) -> bool:
        if not file.is_plain:
            return True  # to find out, it would have to be fetched
        with file.failures(_REMEDY):
            return bool(bind(_scan(file.location).collect_schema().names(), self.reading.columns, file.path).extras)

    def as_read(self, text: pl.Expr, column: Column) -> pl.Expr:
        return text if column.kind in (Kind.STRING, Kind.ANY) else text.replace("", None)

    def blocks(self, file: InputFile, block_bytes: int, extras: bool) -> Iterator[Block]:
        with file.on_disk() as path, file.failures(_REMEDY):
            scan = _scan(path)
            height, names = scan.select(pl.len()).collect().item(), scan.collect_schema().names()
            cells = Cells.of(names, self.reading.columns, file.path, extras)
            # The footer's sizes say little of a column with a dictionary, or of rows that differ in length.
            for first in range(0, height, _WEIGHED_AT_ONCE):
                weights = row_weights(scan.slice(first, _WEIGHED_AT_ONCE))
                for start, count in slices(weights, block_bytes):
                    block = _Rows(file, path, first + start, count, cells, int(weights.slice(start, count).sum()))
                    # A local copy is gone by the time that a worker would look for it.
                    yield block if file.is_plain else FrameBlock(block.frame(), cells)


class _Rows(Struct, frozen=True):
    file: InputFile
    path: str
    start: int
    count: int
    cells: Cells
    size: int

    def frame(self) -> pl.DataFrame:
        with self.file.failures(_REMEDY):
            return _scan(self.path).slice(self.start, self.count).collect()

    def read(self) -> Records:
        with self.file.unchanging():
            return self.cells.records(self.frame())


def _scan(path: str) -> pl.LazyFrame:
    return pl.scan_parquet(path, glob=False, hive_partitioning=False)
