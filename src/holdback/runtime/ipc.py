"""Batches as Arrow IPC streams: a message with the schema, one with the rows, and an end mark."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, groupby

import polars as pl

from holdback.runtime.chunks import written_by
from holdback.runtime.packing import packed, unpacked

_PREFIX_BYTES = 8  # of a message: a marker, and the length of its header. The end mark is a bare prefix
_JOINED_BYTES = 2**20
# Its text is checked faster when read. And in the newer one, a few rows of lists take along the text of their batch.
_LAYOUT = pl.CompatLevel.oldest()


def slices(frame: pl.DataFrame, heights: Sequence[int]) -> Iterator[pl.DataFrame]:
    return map(frame.slice, accumulate(heights, initial=0), heights, strict=False)


def encode_slices(frame: pl.DataFrame, heights: Sequence[int]) -> list[list[bytes]]:
    """A stream for each slice, in chunks."""
    parts = slices(packed(frame), heights)
    if len(heights) > 1 and any(dtype.is_nested() for dtype in frame.dtypes):
        # A slice of lists shares the items of its whole batch, and writing it would convert them all.
        parts = (part[pl.int_range(part.height, dtype=pl.UInt32, eager=True)] for part in parts)
    return [written_by(part.write_ipc_stream, compat_level=_LAYOUT) for part in parts]


def decode(streams: Iterable[bytes]) -> Iterator[pl.DataFrame]:
    """Short neighbours with one schema are read as one stream: starting a reader costs as much as a thousand rows."""
    for schema, alike in groupby(streams, _schema_message):
        frames, short, filled = [], list[bytes](), 0
        for stream in alike:
            if short and filled + len(stream) > _JOINED_BYTES:
                frames.append(_read_as_one(schema, short))
                short, filled = [], 0
            short.append(stream)
            filled += len(stream)
        yield unpacked(pl.concat([*frames, _read_as_one(schema, short)]))


def _schema_message(stream: bytes) -> bytes:
    return stream[: _PREFIX_BYTES + int.from_bytes(stream[4:_PREFIX_BYTES], "little")]


def _read_as_one(schema: bytes, streams: list[bytes]) -> pl.DataFrame:
    if len(streams) > 1:
        streams = [b"".join([schema, *(memoryview(stream)[len(schema) : -_PREFIX_BYTES] for stream in streams)])]
    return pl.read_ipc_stream(streams[0])
