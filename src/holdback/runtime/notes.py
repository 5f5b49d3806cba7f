"""What a task reports besides its rows."""

from collections import Counter, defaultdict
from collections.abc import Hashable

import polars as pl

from holdback.runtime.blocks import Block, Store

type Topic = tuple[Hashable, ...]  # its first part names the owner


class Notes:
    """Each task starts a fresh one, which counts only once the task has finished. So a retry counts nothing twice."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.counts: Counter[Topic] = Counter()
        self.blocks: defaultdict[Topic, list[Block]] = defaultdict(list)

    def count(self, topic: Topic, number: int) -> None:
        self.counts[topic] += number

    def put(self, topic: Topic, frame: pl.DataFrame) -> None:
        if frame.height:
            self.blocks[topic].append(self.store.keep(frame))

    def absorb(self, other: Notes) -> None:
        self.counts.update(other.counts)
        for topic, blocks in other.blocks.items():
            self.blocks[topic].extend(blocks)

    def forget(self, owner: Hashable) -> None:
        for entries in (self.counts, self.blocks):
            for topic in [topic for topic in entries if topic[0] == owner]:
                del entries[topic]
