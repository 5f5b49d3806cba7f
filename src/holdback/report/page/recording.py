"""What the retraction loop did, phase by phase, as the engine told it."""

from collections import Counter

import polars as pl
from msgspec import Struct, field

from holdback.commit.ledger import Ledger
from holdback.commit.observer import Observer, Phase
from holdback.nodes.failures import STEP, FailureTopic
from holdback.nodes.origin import ORIGIN
from holdback.nodes.run import Run
from holdback.nodes.step import Step
from holdback.plan import Plan
from holdback.report.page.totals import LONGEST_READ, MOST_CHANGES, Board, Standing
from holdback.runtime import Rows, park
from holdback.values import DETAIL, FILE, LINE

FIRST_PASSES = 20  # of a longer loop, only these and the last are kept


class Failure(Struct):
    origin: int
    maker: str  # the Source or Aggregate
    node: str  # in which it failed
    detail: str | None
    file: str | None
    line: int | None
    group: list[tuple[str, str | None]] = []  # of a total


class Moment(Struct):
    """The end of one phase."""

    phase: Phase
    number: int
    ran: list[Step] = field(default_factory=list)
    parked: dict[tuple[int, str], int] = field(default_factory=dict)  # the rows, by step and port
    failures: list[Failure] = field(default_factory=list)  # the latest, with those of this phase first
    new_failures: int = 0
    all_failures: int = 0
    standings: list[Standing] = field(default_factory=list)


class Recording(Observer):
    """It keeps a bounded sample, and does nothing where there is no loop."""

    def __init__(self, plan: Plan) -> None:
        self.plan, regions = plan, plan.regions
        self.moments: list[Moment] = []
        self._boards = {step.number: Board(step) for step in regions.producers}
        self._parks = {
            (number, port)
            for (number, port), edges in regions.readers.items()
            if regions.parks(plan.steps[number], port)
            and (number in self._boards or any(edge.step in regions.looped for edge in edges))
        }
        self._parked: dict[tuple[int, str], int] = {}
        self._seen: Counter[FailureTopic] = Counter()  # blocks of the ledger
        self._ended = Moment("forward", 0)
        self._live: tuple[Run, Ledger] | None = None

    def start(self, run: Run, ledger: Ledger) -> None:
        self._live = (run, ledger) if self._boards else None

    def phase(self, phase: Phase, number: int) -> None:
        if not self._live:
            return
        self._end_phase(*self._live)
        if phase == "recompute":
            self.moments = [moment for moment in self.moments if moment.number <= FIRST_PASSES]
            for board in self._boards.values():
                board.begin_pass()
        self.moments.append(Moment(phase, number))

    def running(self, step: Step) -> None:
        if self._live:
            self.moments[-1].ran.append(step)

    def leaving(self, step: Step, port: str, rows: Rows) -> Rows:
        """The engine is about to park these rows. Parked here they cost no more, and can be looked at."""
        if (step.number, port) not in self._parks:
            return rows
        table = park(rows)
        self._parked[step.number, port] = table.height
        if board := self._boards.get(step.number):
            board.emit(table, rows.engine)
        return table.stream(rows.engine)

    def writing(self, sink: Step, rows: Rows) -> Rows:
        if self._live and self.moments[-1].phase == "flush":
            self.running(sink)
        return rows

    def close(self) -> None:
        """However the run ended. It needs no engine, and lets go of the run's rows."""
        if self._live:
            self._end_phase(*self._live)
        self._live, self._boards = None, {}

    def _end_phase(self, run: Run, ledger: Ledger) -> None:
        if not self.moments:
            return
        earlier, moment = self._ended, self.moments[-1]
        self._ended = moment
        moment.failures = (self._accepted(run, ledger) + earlier.failures)[:MOST_CHANGES]
        moment.all_failures = ledger.count()
        moment.new_failures = moment.all_failures - earlier.all_failures
        moment.parked = dict(self._parked)
        moment.standings = [standing for board in self._boards.values() if (standing := board.standing())]

    def _accepted(self, run: Run, ledger: Ledger) -> list[Failure]:
        """The first of the failures that the ledger has gained."""
        found: list[Failure] = []
        for topic in sorted(topic for topic in ledger.blocks if not topic.witnesses):
            blocks, self._seen[topic] = ledger.blocks[topic][self._seen[topic] :], len(ledger.blocks[topic])
            own: list[Failure] = []
            for block in blocks:
                if room := MOST_CHANGES - len(found) - len(own):
                    own += self._failures(block.load().head(room), topic, run)
            if board := self._boards.get(topic.origin):
                board.fail({failure.origin for failure in own})
            found += own
        return found

    def _failures(self, rows: pl.DataFrame, topic: FailureTopic, run: Run) -> list[Failure]:
        steps = self.plan.steps
        maker = steps[topic.origin]
        names = [name for name in getattr(maker, "group_by", ()) if name in rows]
        texts = [pl.col(name).str.head(LONGEST_READ) for name in (DETAIL, *names)]
        return [
            Failure(
                row[ORIGIN],
                maker.name,
                steps[row[STEP]].name,
                row[DETAIL],
                None if row[FILE] is None else run.files[row[FILE]].file.path,
                row[LINE],
                [(name, row[name]) for name in names],
            )
            for row in rows.select(ORIGIN, STEP, FILE, LINE, *texts).iter_rows(named=True)
        ]
