"""What a task reports besides its rows."""

from collections import Counter, defaultdict
from collections.abc import Hashable

import polars as pl

from holdback.errors import Error
from holdback.runtime.blocks import Block, Store

type Topic = tuple[Hashable, ...]  # its first part names the owner


class Notes:
    """Each task starts a fresh one, which counts only once the task has finished. So a retry counts nothing twice."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.counts: Counter[Topic] = Counter()
        self.blocks: defaultdict[Topic, list[Block]] = defaultdict(list)
        self.ceilings: dict[Topic, tuple[int, Error]] = {}

    def count(self, topic: Topic, number: int) -> None:
        self.counts[topic] += number

    def count_up_to(self, topic: Topic, number: int, most: int, error: Error) -> None:
        """Ends the run as soon as this task, or all finished ones together, have counted more than `most`."""
        self.count(topic, number)
        self.ceilings[topic] = most, error
        self._check(self.ceilings)

    def put(self, topic: Topic, frame: pl.DataFrame) -> None:
        if frame.height:
            self.blocks[topic].append(self.store.keep(frame))

    def absorb(self, other: Notes) -> None:
        self.counts.update(other.counts)
        for topic, blocks in other.blocks.items():
            self.blocks[topic].extend(blocks)
        self._check(other.ceilings)

    def _check(self, ceilings: dict[Topic, tuple[int, Error]]) -> None:
        for topic, (most, error) in ceilings.items():
            if self.counts[topic] > most:
                raise error

    def forget(self, owner: Hashable) -> None:
        for entries in (self.counts, self.blocks):
            for topic in [topic for topic in entries if topic[0] == owner]:
                del entries[topic]
