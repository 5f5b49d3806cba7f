"""The failures that have been accepted. They are final."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable

from holdback.nodes.failures import STEP, FailureTopic
from holdback.nodes.origin import ORIGIN
from holdback.runtime import Engine, Table, park, without
from holdback.runtime.blocks import Block

type Choice = Callable[[FailureTopic], bool]


class Ledger:
    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.blocks: defaultdict[FailureTopic, list[Block]] = defaultdict(list)
        self.rows: Counter[FailureTopic] = Counter()

    def pending(self) -> list[FailureTopic]:
        """Those that the steps have reported, and that are not accepted yet."""
        return sorted(topic for topic in self.engine.notes.blocks if isinstance(topic, FailureTopic))

    def accept(self, topics: Iterable[FailureTopic]) -> None:
        """A row that no gate stops may fail in the same step in every pass. That is one failure."""
        earlier = {topic: self.table(_like(topic)) for topic in topics}
        for topic, known in earlier.items():
            found = Table(self.engine.notes.blocks.pop(topic))
            if known:
                found = park(without(found.stream(self.engine), known, [ORIGIN, STEP]))
            self.blocks[topic] += found.blocks
            self.rows[topic] += found.height

    def count(self, chosen: Choice = lambda _: True) -> int:
        return sum(rows for topic, rows in self.rows.items() if chosen(topic) and not topic.witnesses)

    def table(self, chosen: Choice = lambda _: True) -> Table | None:
        """The failures as `as_letters` made them, with the rows that are shown beside them. None if there is none."""
        blocks = [block for topic in sorted(self.blocks) if chosen(topic) for block in self.blocks[topic] if block.rows]
        return Table(blocks) if blocks else None

    def origins(self, chosen: Choice = lambda _: True) -> Table | None:
        table = self.table(chosen)
        return table and park(table.stream(self.engine).only(ORIGIN))


def _like(topic: FailureTopic) -> Choice:
    return lambda other: (other.step, other.origin) == (topic.step, topic.origin)
