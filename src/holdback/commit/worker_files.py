"""A Sink's files on a cluster: many tasks encode the rows, and one puts them into files. The driver sees no byte."""

from collections.abc import Callable, Sequence
from functools import partial

from holdback.commit.publication import Publication
from holdback.commit.publication.outbox import Left, Outbox
from holdback.formats import Naming, Output, Written
from holdback.formats.output.writer import Encoded
from holdback.runtime import Engine, Notes

type Held = Callable[[], Encoded]


class WorkerFiles:
    """Takes the place of the Sink's Writer."""

    def __init__(self, output: Output, naming: Naming, publication: Publication, engine: Engine) -> None:
        self.output, self.naming, self.publication, self.engine = output, naming, publication, engine
        self.batches: list[Held] = []

    def close(self) -> list[Written]:
        outbox = self.publication.outbox(self.output.targets(self.naming))
        ((written, left),) = self.engine.run([partial(_write, self.output, self.naming, self.batches, outbox)], 1)
        for target, place in left:
            self.publication.adopt(target, place)
        return written


def _write(
    output: Output, naming: Naming, batches: Sequence[Held], outbox: Outbox, _: Notes
) -> tuple[list[Written], Left]:
    left: Left = []
    with outbox.open(left) as create:
        writer = output.writer(naming, create)
        for load in batches:
            writer.write(load())
        written = writer.close()
    return written, left
