"""What a run says of its rows. Every one is accounted for."""

from msgspec import Struct, field


class NodeAccount(Struct, kw_only=True):
    """rows_in + created = rows_out + failed + dropped + folded + written + condemned"""

    type: str
    rows_in: int = 0
    created: int = 0
    rows_out: int = 0
    failed: int = 0
    dropped: dict[str, int] = field(default_factory=dict)  # by cause
    folded: int = 0  # into a total, or into a table that other rows are looked up in
    written: int = 0
    condemned: int = 0
    lines_in_failed_totals: int = 0  # they are in no output, and in no dead letter
    ports: dict[str, int] = field(default_factory=dict)  # the rows that each port gave

    @property
    def imbalance(self) -> int:
        gone = self.failed + sum(self.dropped.values()) + self.folded + self.written + self.condemned
        return self.rows_in + self.created - self.rows_out - gone


class ControlTotal(Struct):
    """Exact sums, as text."""

    read: str
    held_back: str
    rest: str
    unreadable: int


class SourceAccount(Struct, kw_only=True):
    lines_read: int
    lines_held_back: int = 0
    groups_held_back: int = 0
    dead_letters: int = 0
    control_totals: dict[str, ControlTotal] = field(default_factory=dict)


class OutputAccount(Struct):
    rows: int
    files: list[str]


class Reason(Struct, kw_only=True):
    """The triggers of one node, column and category, with the first of them as an example."""

    node: str
    column: str | None
    category: str
    count: int
    detail: str
    value: str | None
    file: str | None
    line: int | None
    source: str
    row: int  # of a total, the least behind it; 0 if there is none

    def __str__(self) -> str:
        place = f"{self.file} line {self.line}" if self.file else f"the total from row {self.row}"
        return f"{self.count} in {self.node}{f' ({self.column})' if self.column else ''}, as at {place}: {self.detail}"


class Accounts(Struct, kw_only=True):
    sources: dict[str, SourceAccount] = field(default_factory=dict)
    nodes: dict[str, NodeAccount] = field(default_factory=dict)
    outputs: dict[str, OutputAccount] = field(default_factory=dict)
    dead_letters: OutputAccount = field(default_factory=lambda: OutputAccount(0, []))
    reasons: list[Reason] = field(default_factory=list)  # the commonest first
    remarks: list[str] = field(default_factory=list)  # whatever makes a total or a join other than it looks
    distinct_rows_written: int = 0
    fixes_applied: int = 0

    @property
    def lines_read(self) -> int:
        return sum(source.lines_read for source in self.sources.values())

    @property
    def rows_written(self) -> int:
        return sum(output.rows for output in self.outputs.values())

    @property
    def null_sort_keys(self) -> int:
        return sum(node.dropped.get("null sort key", 0) for node in self.nodes.values())
