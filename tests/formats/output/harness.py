"""Runs rows through an Output as the engine does, with files kept in memory."""

import io
import pickle
from datetime import UTC, datetime

import polars as pl

from holdback.config import convert, load_yaml
from holdback.formats import Naming, Output, SinkFormat
from holdback.values import EXTRAS, FILE, MAP, from_python

NAMING = Naming("B1", "E1", datetime(2031, 4, 9, 8, 5, tzinfo=UTC), "0123456789abcdef" * 4)


def output(config, columns, **plan):
    return Output(convert(load_yaml(f"{{{config}}}", "pipeline.yaml"), SinkFormat), node="out", columns=columns, **plan)


def batch(columns, rows, extras=None, files=None):
    """`rows` are tuples; `extras` has a dict or None for each."""
    series = {name: from_python([row[i] for row in rows], type) for i, (name, type) in enumerate(columns.items())}
    if extras is not None:
        series[EXTRAS] = from_python(extras, MAP)
    if files is not None:
        series[FILE] = pl.Series(files, dtype=pl.UInt32)
    return pl.DataFrame(series)


class _Kept(io.BytesIO):
    def close(self):
        self.content = self.getvalue()
        super().close()


def write(sink, frame, batch_rows=1000, naming=NAMING):
    """The bytes of each file, by its path."""
    files = {}
    frame = sink.sift(frame).passed
    if sink.needs_extra_names:
        sink = sink.with_extras(sink.extra_names(frame))
    writer = sink.writer(naming, lambda target: files.setdefault(target.path, _Kept()))
    worker = pickle.loads(pickle.dumps(sink))
    for rows in [frame.clear(), *frame.iter_slices(batch_rows)]:
        writer.write(pickle.loads(pickle.dumps(worker.encode(rows))))
    written = writer.close()
    assert sum(piece.rows for piece in written) == frame.height
    return {piece.target.path: files[piece.target.path].content for piece in written}


def texts(config, columns, rows, extras=None, **plan):
    """The text of each file, which must not depend on the size of the batches."""
    sink = output(config, columns, may_have_extras=extras is not None, **plan)
    frame = batch(columns, rows, extras)
    files = write(sink, frame)
    assert len(rows) < 2 or write(sink, frame, batch_rows=1) == files
    return {path: content.decode() for path, content in files.items()}


def text(config, columns, rows, extras=None, **plan):
    (only,) = texts(config, columns, rows, extras, **plan).values()
    return only


def failures(config, columns, rows, extras=None):
    sink = output(config, columns, may_have_extras=extras is not None)
    passed, failed = sink.sift(batch(columns, rows, extras))
    assert sink.can_fail
    assert passed.height + failed.height == len(rows)
    return failed
