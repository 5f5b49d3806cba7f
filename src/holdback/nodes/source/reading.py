"""Reading a task's blocks as batches of cells, and counting lines from block to block."""

import pickle
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import accumulate, groupby
from typing import NamedTuple, Self, cast

import polars as pl

from holdback.errors import Error
from holdback.formats import Block
from holdback.formats.input.text import Piece, TextBlock, count_lines
from holdback.nodes.source.cutting import Cut
from holdback.runtime import Notes
from holdback.values import FILE, LINE


class Position(NamedTuple):
    rows: int = 0
    file: int = -1  # the last one reached
    lines: int = 0  # of that file

    def then(self, more: Self) -> Position:
        return Position(self.rows + more.rows, more.file, more.lines + self.lines * (more.file == self.file))


class Read(NamedTuple):
    cells: pl.DataFrame  # with FILE. LINE counts as if nothing came before this batch
    reach: Position
    blocks: Mapping[int, Block]  # one of each file

    def lines_after(self, before: Position) -> pl.Expr:
        if before.file not in self.blocks:
            return pl.col(LINE)
        above = pl.lit(before.lines, pl.UInt32)
        return pl.col(LINE) + (above if len(self.blocks) == 1 else (pl.col(FILE) == before.file) * above)


def read(cuts: Sequence[Cut], _: Notes) -> list[Read]:
    """One batch, unless the blocks' cells differ in dtype."""
    reads = _parsed([(cut.file, cut.load()) for cut in cuts])
    return [_joined(list(alike)) for _, alike in groupby(reads, lambda one: one.cells.schema)]


def _parsed(blocks: Sequence[tuple[int, Block]]) -> Iterator[Read]:
    def syntax(pair: tuple[int, Block]) -> bytes | None:
        # Parsers hold Polars expressions, which `==` does not compare.
        return pickle.dumps(pair[1].parser) if isinstance(pair[1], TextBlock) and pair[1].by_lines else None

    for shared, group in groupby(blocks, syntax if len(blocks) > 1 else lambda _: None):
        alike = list(group)
        if shared and len(dict(alike)) == len(alike):
            with suppress(Error):  # they are read one by one below, to name the file at fault
                yield _as_one_text(cast(dict[int, TextBlock], dict(alike)))
                continue
        for file, block in alike:
            cells, lines = block.read()
            files = pl.Series(FILE, [file], pl.UInt32).new_from_index(0, cells.height)
            yield Read(cells.hstack([files]), Position(cells.height, file, lines), {file: block})


def _as_one_text(blocks: Mapping[int, TextBlock]) -> Read:
    """Starting a parser costs as much as parsing thousands of lines."""
    first, last = blocks[min(blocks)], blocks[max(blocks)]
    texts = [block.piece.read().removesuffix(b"\n") + b"\n" for block in blocks.values()]
    data, counts = b"".join(texts), list(map(count_lines, texts))
    cells = first.parser.parse(Piece(first.piece.text, 0, len(data), data)).cells
    starts = pl.Series(accumulate(counts, initial=0), dtype=pl.UInt32)
    owner = starts.search_sorted(cells[LINE], "left") - 1
    above = pl.Series([block.lines_before for block in blocks.values()], dtype=pl.UInt32)
    files = pl.Series(FILE, list(blocks), pl.UInt32)
    cells = cells.with_columns(files.gather(owner), pl.col(LINE) - starts.gather(owner) + above.gather(owner))
    return Read(cells, Position(cells.height, max(blocks), counts[-1] + last.lines_before), blocks)


def _joined(reads: Sequence[Read]) -> Read:
    frames, reach = [], Position()
    for one in reads:
        frames.append(one.cells.with_columns(one.lines_after(reach)) if reach.file in one.blocks else one.cells)
        reach = reach.then(one.reach)
    blocks = {file: block for one in reads for file, block in one.blocks.items()}
    return Read(pl.concat(frames, rechunk=len(frames) > 1), reach, blocks)
