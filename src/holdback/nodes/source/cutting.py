"""Cutting a Source's files into blocks. On a cluster that is work for tasks too, as it may mean reading every byte."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from holdback.errors import Error, Fatal
from holdback.formats import Block, Input, InputFile, Records
from holdback.logs import filtering
from holdback.nodes.run import Run
from holdback.runtime import Notes
from holdback.runtime.blocks import Store

_MOST_TOGETHER = 128
_PREVIEW_ROWS_PER_BYTE = 64  # of its smallest blocks
_SHARE_TOGETHER = 8  # of a block: short lines take several times their size as rows


class Cut(NamedTuple):
    file: int
    size: int
    load: Callable[[], Block]


def cut(input: Input, files: Mapping[int, InputFile], extras: bool, run: Run) -> Iterator[list[Cut]]:
    """The blocks that each task reads."""
    engine, size = run.engine, run.engine.limits.block_bytes
    cutters = [partial(_cuts, input, number, file, size, extras) for number, file in files.items()]
    if run.row_limit is not None:
        cuts = _previewed(input, files, extras, run.row_limit, run)
    elif engine.distributed and all(file.frame is None for file in files.values()):
        tasks = (partial(_on_worker, *pair) for pair in zip(files.values(), cutters, strict=True))
        cuts = chain.from_iterable(engine.run(tasks, len(files)))
    else:
        cuts = chain.from_iterable(cutter(engine.notes.store) for cutter in cutters)
    return _together(cuts, size // _SHARE_TOGETHER)


def _previewed(input: Input, files: Mapping[int, InputFile], extras: bool, wanted: int, run: Run) -> Iterator[Cut]:
    """Only the blocks with the rows wanted, so that a fault further on goes unseen."""
    for number, file in files.items():
        # A faulty block may start with enough sound rows. Smaller ones tell, unless they would be too many.
        for size in (run.engine.limits.block_bytes, wanted // _PREVIEW_ROWS_PER_BYTE + 1):
            count, rows = _needed(partial(input.blocks, file, size, extras), wanted)
            if count is not None:
                break
        yield from islice(_cuts(input, number, file, size, extras, run.engine.notes.store), count)
        wanted -= rows
        if count is None or wanted <= 0:
            return


def _needed(blocks: Callable[[], Iterator[Block]], wanted: int) -> tuple[int | None, int]:
    """How many blocks it takes, and their rows. None if one of them is faulty."""
    count = rows = 0
    with suppress(Error), filtering(lambda _: False):  # faults and warnings are told when they are read again
        for block in blocks():
            count, rows = count + 1, rows + block.read().cells.height
            if rows >= wanted:
                return count, rows
        return count + 1, rows  # the cutter is let run to its end, where it may warn
    return None, rows


def _together(cuts: Iterator[Cut], room: int) -> Iterator[list[Cut]]:
    """Every batch has a fixed cost in every step, so small blocks share one."""
    taken: list[Cut] = []
    for one in cuts:
        taken.append(one)
        if sum(each.size for each in taken) >= room or len(taken) == _MOST_TOGETHER:
            yield taken
            taken = []
    if taken:
        yield taken


def _cuts(input: Input, number: int, file: InputFile, size: int, extras: bool, store: Store) -> Iterator[Cut]:
    try:
        for block in input.blocks(file, size, extras):
            yield Cut(number, block.size, store.hold(block))
    except Error as error:  # the blocks before it may have an earlier fault to report
        yield Cut(number, size, partial(_Faulty, error))


def _on_worker(file: InputFile, cutter: Callable[[Store], Iterator[Cut]], notes: Notes) -> list[Cut]:
    if file.storage_options is None and not Path(file.location).exists():
        remedy = "keep inputs on a file system that every node mounts at the same path, or at a URL"
        raise Fatal(f"a worker cannot see {file.path}", remedy=remedy)
    return list(cutter(notes.store))


class _Faulty(Struct, frozen=True):
    error: Error
    size: int = 0

    def read(self) -> Records:
        raise self.error
