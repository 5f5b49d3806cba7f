"""Quotes that Polars would misread: how to tell that a block has none, and what to do where it has."""

import polars as pl

from holdback.formats.csv.syntax import CELL, MAX_CELLS, QUOTED, UNCLOSED_REMEDY, UNQUOTED, Syntax
from holdback.formats.input.header import too_wide
from holdback.formats.input.text import Piece
from holdback.values.hidden import LINE

RECORD = "record"  # a record's text, in a form that Polars reads rightly
GARBLED = "garbled"  # whether it has text after a closing quote

_SAMPLE_STEP = 251
_SPARSE = 0.05  # with more quotes a byte than this, one pass over every byte costs less than a look at each quote
_SMALL = 4096


def quotes_are_regular(data: bytes, text: pl.Series, syntax: Syntax) -> bool:
    """Whether each quote is doubled, or stands at an end of its cell. `text` is `data` as one string."""
    sample = data[::_SAMPLE_STEP]
    if len(data) <= _SMALL or sample.count(syntax.quote.encode()) > _SPARSE * len(sample):
        return bool(text.str.contains(syntax.pattern(rf"^(?:(?:{QUOTED}|[^QD\r\n]*)(?:D|\r?\n))*$")).item())
    parts = text.str.split(syntax.quote).explode()
    if len(parts) % 2 == 0:
        return False
    outside = pl.first().cast(pl.Binary)

    def is_boundary(part: pl.Expr, at: int) -> pl.Expr:
        byte = part.bin.get(at, null_on_oob=True)  # null between two quotes, which `all` passes over
        return byte.is_in(list(f"{syntax.delimiter}\r\n".encode())).all()

    sound = is_boundary(outside.head(len(parts) // 2), -1) & is_boundary(outside.slice(1), 0)
    return bool(parts.gather_every(2).to_frame().select(sound).item())


def requoted(records: pl.DataFrame, piece: Piece, syntax: Syntax) -> pl.DataFrame:
    """Puts quotes around the cells that hold a stray one, and marks those with text after a closing quote."""
    pattern, (delimiter, quote) = syntax.pattern, syntax

    def made_of(cell: str) -> pl.Expr:
        return pl.col(RECORD).str.contains(pattern(f"^(?:{cell})(?:D(?:{cell}))*$"))

    odd = records.with_row_index().filter(pl.col(RECORD).str.contains(quote, literal=True))
    odd = odd.filter(~made_of(f"{QUOTED}|[^QD]*"))
    if odd.is_empty():
        return records
    _refuse_runaway(odd, piece, syntax)
    long = odd[RECORD].filter(odd[RECORD].str.len_bytes() > MAX_CELLS)
    if (long.str.count_matches(pattern(f"{CELL}D")) >= MAX_CELLS).any():
        raise too_wide(piece.text.file.path)
    # Only where a cell opens with a quote can a delimiter be part of one. Elsewhere every cell may be quoted at once.
    opens = odd[RECORD].str.contains(pattern("(?:^|D)Q"))
    doubled = pl.col(RECORD).str.replace_many([quote, delimiter], [quote * 2, quote + delimiter + quote])
    plain = odd.filter(~opens).with_columns((quote + doubled + quote).alias(RECORD))

    cell = pl.element().str.strip_suffix(delimiter)
    mended = (
        pl.when(cell.str.contains(pattern(f"^{QUOTED} *$")))
        .then(cell.str.strip_chars_end(" "))
        .otherwise(quote + cell.str.replace_all(quote, quote * 2, literal=True) + quote)
    )
    cells = (pl.col(RECORD) + delimiter).str.extract_all(pattern(f"{CELL}D"))
    mixed = odd.filter(opens).with_columns(
        cells.list.eval(mended).list.join(delimiter), (~made_of(f"{QUOTED} *|{UNQUOTED}")).alias(GARBLED)
    )
    odd = pl.concat([plain, mixed]).sort("index")
    return records.with_columns(records[name].scatter(odd["index"], odd[name]) for name in (RECORD, GARBLED))


def _refuse_runaway(odd: pl.DataFrame, piece: Piece, syntax: Syntax) -> None:
    """A quote that was left open seems to be closed by the next one, on some later line."""
    shape = syntax.pattern(rf"^(?:{CELL}D)*Q(?:[^Q]|QQ)*[\r\n](?:[^Q]|QQ)*Q(?: *[^QD ]| +Q)")
    if not (runaway := odd.filter(pl.col(RECORD).str.contains(shape))).is_empty():
        fault = "a quote is opened, and the next one stands in the middle of a cell on a later line"
        raise piece.blame(runaway[LINE][0], fault, UNCLOSED_REMEDY)
