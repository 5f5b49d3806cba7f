"""Cutting a Source's files into blocks. On a cluster that is work for tasks too, as it may mean reading every byte."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from holdback.errors import Error, Fatal
from holdback.formats import Block, Input, InputFile, Records
from holdback.nodes.run import Run
from holdback.runtime import Notes
from holdback.runtime.blocks import Store

_MOST_TOGETHER = 128
_SHARE_TOGETHER = 8  # of a block: short lines take several times their size as rows


class Cut(NamedTuple):
    file: int
    size: int
    load: Callable[[], Block]


def cut(input: Input, files: Mapping[int, InputFile], extras: bool, run: Run) -> Iterator[list[Cut]]:
    """The blocks that each task reads. For a preview the driver cuts them, only as far as they are read."""
    engine, size = run.engine, run.engine.limits.block_bytes
    cutters = [partial(_cuts, input, number, file, size, extras) for number, file in files.items()]
    if engine.distributed and run.row_limit is None and all(file.frame is None for file in files.values()):
        tasks = (partial(_on_worker, *pair) for pair in zip(files.values(), cutters, strict=True))
        cuts = chain.from_iterable(engine.run(tasks, len(files)))
    else:
        cuts = chain.from_iterable(cutter(engine.notes.store) for cutter in cutters)
    return _together(cuts, size // _SHARE_TOGETHER if run.row_limit is None else 0)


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
