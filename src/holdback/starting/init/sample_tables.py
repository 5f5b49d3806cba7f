"""Samples of files that are tables: where the header is, and what stands between the cells."""

import csv
import io
import logging
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice, zip_longest
from typing import NamedTuple

from holdback.errors import Fatal, Refused
from holdback.formats import InputFile
from holdback.formats.input.decoding import check_encoding
from holdback.formats.input.fields import unicode_file
from holdback.formats.input.header import MAX_TITLE_LINES, total_label, unnamed
from holdback.formats.input.text import Lines, TextFile
from holdback.starting.init.sample import SAMPLE_BYTES, SAMPLE_ROWS, Field, Option, Sample

_DELIMITERS = "\t;|,"  # a comma is the likeliest to be part of a value
_DATA = re.compile(r"[-+]?[0-9][0-9 ,.:/T'-]*")
_YEAR = re.compile("(19|20)[0-9]{2}")
_COMMA_NUMBER = re.compile("-?[0-9.]+,[0-9]+")
_NO_FIELDS = (
    "%s shows neither a delimiter nor aligned columns, so it is drafted as CSV with one column. If it is fixed-width, "
    "set `type: fixed_width`, remove `delimiter`, and list its columns, each with a `start` and a `width`"
)


class Row(NamedTuple):
    line: int
    boxes: Sequence[str | None]

    @property
    def texts(self) -> list[str]:
        return [(box or "")[1:].strip() for box in self.boxes]

    @property
    def filled(self) -> int:
        return sum(map(bool, self.texts))


def sample_text(file: InputFile, encoding: str | None, may_be_fixed: bool) -> Sample:
    source = unicode_file(file) if encoding is None else TextFile(file, check_encoding(encoding))
    with source.open() as text:
        piece = next(text.pieces(text.start, SAMPLE_BYTES, Lines()), None)
        whole = piece is None or text.is_end(piece.end)
    try:
        content = piece.read().decode() if piece else ""
    except UnicodeDecodeError:
        remedy = "name its encoding, as in `--encoding cp1252`, which is usual for a spreadsheet on Windows"
        raise Fatal(f"{file.path} has bytes that are not {source.encoding} text", remedy=remedy) from None
    options = {} if source.encoding == "utf-8" else {"encoding": Option(source.encoding)}
    delimiter = _delimiter(content)
    if delimiter is None and may_be_fixed and content.strip():
        if sample := _fixed_width(content, source.encoding, options):
            return sample
        logging.getLogger("holdback").warning(_NO_FIELDS, file.path)
    delimiter = delimiter or next((mark for mark in ",;\t|" if mark not in content), ",")
    rows = _rows(content, delimiter, SAMPLE_ROWS + 1)
    whole = whole and len(rows) <= SAMPLE_ROWS
    return _table("csv", rows if whole else rows[:-1], whole, {"delimiter": Option(delimiter), **options}, file)


def sample_sheet(file: InputFile) -> Sample:
    from holdback.formats.xlsx.sheet import cells_of, rows_of
    from holdback.formats.xlsx.workbook import open_workbook

    with open_workbook(file) as book:
        samples = {}
        for sheet in book.sheets:
            filled = (Row(*row) for cells in cells_of(book, sheet, 2**20) for row in rows_of(cells))
            samples[sheet] = rows = list(islice((row for row in filled if row.filled), SAMPLE_ROWS))
            if sum(row.filled > 1 for row in rows) > 1:  # a table, and not a cover sheet
                break
        else:
            sheet, rows = max(samples.items(), key=lambda sample: len(sample[1]))
    others = ", ".join(name for name in book.sheets if name != sheet)
    options = {"sheet": Option(sheet, f"the others: {others}")} if others else {}
    return _table("xlsx", rows, len(rows) < SAMPLE_ROWS, options, file)


def _rows(content: str, delimiter: str, limit: int) -> list[Row]:
    """Those that are not empty."""
    reader, rows, line = csv.reader(io.StringIO(content, newline=""), delimiter=delimiter), list[Row](), 1
    with suppress(csv.Error):  # a very long cell ends the sample
        for cells in reader:
            if "".join(cells).strip():
                rows.append(Row(line, ["s" + cell for cell in cells]))
            if len(rows) == limit:
                break
            line = reader.line_num + 1
    return rows


def _usual_width(rows: Sequence[Row]) -> tuple[int, int]:
    """With the number of rows that have it."""
    counts = Counter(len(row.boxes) for row in rows)
    return max(counts.items(), key=lambda pair: (pair[1], pair[0] > 1), default=(1, 0))


def _delimiter(content: str) -> str | None:
    """The one that gives the most rows the same number of cells. None if they have one each."""
    lines = content[: 2**16].split()
    if len(lines) > 1 and "," not in lines[0] and all(map(_COMMA_NUMBER.fullmatch, lines[1:])):
        return None
    shapes = {mark: _usual_width(_rows(content, mark, 4 * MAX_TITLE_LINES)) for mark in _DELIMITERS}
    splitting = [mark for mark, (width, _) in shapes.items() if width > 1]
    return max(splitting, key=lambda mark: shapes[mark][1], default=None)


def _is_header(row: Row) -> bool:
    """Years may head columns, but not the first."""
    data = [text for text in row.texts if _DATA.fullmatch(text)]
    return not data or (row.texts[0] not in data and all(map(_YEAR.fullmatch, data)))


def _top(rows: Sequence[Row], width: int | None) -> int:
    """The index of the header or, failing one, of the first row of data."""
    head = rows[: MAX_TITLE_LINES + 1]
    most = max(row.filled for row in head if width in (None, len(row.boxes)))
    wide = [at for at, row in enumerate(head) if 2 * row.filled > most and width in (None, len(row.boxes))]
    named = max((at for at in wide if _is_header(head[at])), key=lambda at: head[at].filled, default=wide[0])
    return named if all(head[at].filled < head[named].filled for at in wide if at < named) else wide[0]


def _table(format_: str, rows: list[Row], whole: bool, options: dict[str, Option], file: InputFile) -> Sample:
    if not rows:
        raise Refused(f"{file.path} is empty", remedy="give a file that has a header and some rows")
    width = _usual_width(rows[: MAX_TITLE_LINES + 1])[0] if format_ == "csv" else None
    top = _top(rows, width)
    if top and width and not _is_header(rows[top]) and _is_header(rows[top - 1]) and rows[top - 1].filled > 1:
        top, width = top - 1, len(rows[top - 1].boxes)  # a header above rows that are all ragged
    (first, *body), names = rows[top:], rows[top].texts
    skipped = Option(first.line - 1, "the lines above the header") if top else None
    positional = format_ == "csv" and (not _is_header(first) or len(set(filter(None, names))) < first.filled)
    if positional:
        options["has_header"] = Option(False)
        if _is_header(first):
            skipped = Option(first.line, "the header repeats a name, so columns are read by their place")
        else:
            body, names = [first, *body], [""] * len(names)
    options |= {"skip_rows": skipped} if skipped else {}
    if whole and len(body) > 1 and (label := total_label(body[-1].texts)):
        options["skip_footer"] = Option(1, f"the last row starts with {label}; remove this if files come without it")
        body.pop()
    body = [row for row in body if width in (None, len(row.boxes))]
    columns = zip_longest(*(row.boxes for row in [Row(0, [None] * len(names)), *body]))
    fields = [
        Field(name or unnamed(at), list(boxes[1:]), unnamed(at) if positional and name else None)
        for at, (name, boxes) in enumerate(zip(names, columns, strict=False))
        if name or (positional and any(box and box[1:] for box in boxes))
    ]
    return Sample(format_, options, fields, len(body))


def _fixed_width(content: str, encoding: str, options: dict[str, Option]) -> Sample | None:
    """A field ends where every line has a space. None unless the lines have one length."""
    lines = [line.encode(encoding) for line in re.split("[\r\n]+", content)[:SAMPLE_ROWS] if line.strip()]
    if len(lines) < 2 or len(set(map(len, lines))) > 1 or len(" ".encode(encoding)) > 1:
        return None
    marks = "".join(" " if set(column) == {ord(" ")} else "x" for column in zip(*lines, strict=True))
    spans = [found.span() for found in re.finditer("^ *x+ *|x+ *", marks)]
    if len(spans) < 2:
        return None
    rows = [Row(0, ["s" + line[start:end].decode(encoding, "replace") for start, end in spans]) for line in lines]
    names = [""] * len(spans)
    if _is_header(rows[0]) and not _is_header(rows[1]):
        names, options["skip_rows"] = rows.pop(0).texts, Option(1, "the header")
    columns = zip(*(row.texts for row in rows), strict=True)
    fields = [
        Field(
            name or unnamed(at), [f"s{text}" if text else None for text in texts], layout={"start": start, "end": end}
        )
        for at, (name, texts, (start, end)) in enumerate(zip(names, columns, spans, strict=True))
    ]
    return Sample("fixed_width", options, fields, len(rows))
