"""Cutting a Source's files into blocks. On a cluster that is work for tasks too, as it may mean reading every byte."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

from holdback.errors import Error, Fatal
from holdback.formats import Block, Input, InputFile
from holdback.nodes.run import Run
from holdback.runtime import Notes

type Cut = Callable[[], Block]


def cut(input: Input, files: Sequence[InputFile], extras: bool, run: Run) -> Iterator[Iterable[Cut]]:
    """The blocks of each file. For a preview the driver cuts them, only as far as they are read."""
    engine, size = run.engine, run.engine.limits.block_bytes
    if engine.distributed and run.row_limit is None and all(file.frame is None for file in files):
        return engine.run((partial(_cut, input, file, size, extras) for file in files), len(files))
    return (map(engine.notes.store.hold, input.blocks(file, size, extras)) for file in files)


def _cut(input: Input, file: InputFile, size: int, extras: bool, notes: Notes) -> list[Cut]:
    if file.storage_options is None and not Path(file.location).exists():
        remedy = "keep inputs on a file system that every node mounts at the same path, or at a URL"
        raise Fatal(f"a worker cannot see {file.path}", remedy=remedy)
    blocks: list[Cut] = []
    try:
        blocks.extend(map(notes.store.hold, input.blocks(file, size, extras)))
    except Error as error:  # the blocks before it may have an earlier fault to report
        blocks.append(partial(_fail, error))
    return blocks


def _fail(error: Error) -> Block:
    raise error
