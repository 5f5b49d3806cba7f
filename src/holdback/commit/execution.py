"""One run of a plan, from finding its input files to publishing its outputs."""

import uuid
from collections.abc import Callable, Hashable, Mapping
from datetime import UTC, datetime
from functools import partial
from hashlib import sha256
from typing import BinaryIO

from msgspec import Struct, field

from holdback.commit import dead_letters
from holdback.commit.accounts import Accounts, OutputAccount, SourceAccount
from holdback.commit.balance import node_accounts
from holdback.commit.corrections import Corrections
from holdback.commit.dead_letter_file import DeadLetterFiles
from holdback.commit.delivery import Delivery
from holdback.commit.evaluator import Evaluator
from holdback.commit.ledger import Ledger
from holdback.commit.loop import settle
from holdback.commit.observer import Observer
from holdback.commit.oversize import oversize_groups
from holdback.commit.publication import Publication, check_targets
from holdback.commit.retraction import Retraction
from holdback.commit.sidecar import sidecar
from holdback.commit.sinks import Sinks
from holdback.commit.stops import FailFast, check_rates
from holdback.commit.tally import note_letters, remarks, tally
from holdback.errors import Refused, did_you_mean
from holdback.formats import Naming, Target
from holdback.nodes.run import Run, SourceFile
from holdback.plan import Plan
from holdback.runtime import Engine, Table


class Request(Struct, kw_only=True):
    inputs: Mapping[str, object] = {}  # what stands in for a Source's files
    corrections: Corrections = field(default_factory=Corrections)
    batch_id: str | None = None
    row_limit: int | None = None
    force: bool = False
    publishes: bool = True
    preview: Callable[[Target], BinaryIO] | None = None  # where the Sinks of a run that does not publish write
    keeps_frames: bool = False
    observer: Observer = field(default_factory=Observer)
    check_cancelled: Callable[[], None] = lambda: None


class Execution:
    """If `perform` raises, the attributes still say how far the run came."""

    def __init__(self, plan: Plan, request: Request) -> None:
        self.plan, self.request = plan, request
        self.execution_id = str(uuid.uuid7())
        self.batch_id = request.batch_id or str(uuid.uuid7())
        self.started = datetime.now(UTC)
        self.dead_letter_files = DeadLetterFiles(plan)
        self.files: list[SourceFile] = []
        self.accounts = Accounts()
        self.retraction = Retraction()
        self.letters: Table | None = None  # as `dead_letters.gather` gives them
        self.frames: Mapping[Hashable, Table] = {}  # by Sink, if they are kept
        self.publishing = False  # from now on the run is not cancelled
        self.published = False

    def perform(self, engine: Engine) -> None:
        request = self.request
        self._find_files()
        with Publication(self.execution_id, force=request.force, protected=self.input_paths()) as publication:
            if request.publishes:
                publication.claim(self.targets())
            create = publication.create if request.publishes else request.preview
            by_workers = publication if request.publishes and engine.distributed else None
            delivery = Delivery(self.naming, create, request.keeps_frames, by_workers)
            self.frames = delivery.frames
            self._process(engine, delivery)
            if request.publishes:
                self._publish(publication, delivery)

    @property
    def exit_code(self) -> int:
        return 2 if self.accounts.dead_letters.rows else 0

    @property
    def naming(self) -> Naming:
        digest = sha256(self.plan.document.text.encode()).hexdigest()
        return Naming(self.batch_id, self.execution_id, self.started, digest, [(s, f.path) for _, s, f in self.files])

    def targets(self) -> list[Target]:
        naming = self.naming
        letters = [target for one in self.dead_letter_files.destinations for target in one.output.targets(naming)]
        try:
            check_targets(letters)
        except Refused as refusal:
            refusal.code = "E318"
            raise
        return [target for sink in self.plan.sinks for target in sink.output.targets(naming)] + letters

    def check_paths(self) -> None:
        """What a dry run can tell: it opens no data."""
        check_targets(self.targets(), [path for source in self.plan.sources for path in source.named_files()])

    def input_paths(self) -> list[str]:
        found = [file.location for _, _, file in self.files if file.location]
        return [*found, self.plan.document.path, *self.request.corrections.paths]

    def _find_files(self) -> None:
        names = [source.name for source in self.plan.sources]
        for name in self.request.inputs.keys() - names:
            raise Refused(f"`inputs` names `{name}`, which is not a Source", remedy=did_you_mean(name, names))
        for source in self.plan.sources:
            found = source.input.discover(self.request.inputs.get(source.name))
            self.files += [SourceFile(source.number, source.label, file) for file in found]

    def _process(self, engine: Engine, delivery: Delivery) -> None:
        plan, observer, ledger = self.plan, self.request.observer, Ledger(engine)
        fail_fast = FailFast(plan, ledger)
        run = self._start(engine, fail_fast)
        observer.start(run, ledger)
        sinks = Sinks(plan, run, delivery, observer)
        evaluator = Evaluator(plan, run, ledger, observer, sinks.deliver)

        def check() -> None:
            self.request.corrections.verify(run, self.accounts)  # a line may fail only because its fix did not take
            fail_fast.check(run)

        try:
            self.retraction = settle(evaluator, check)
        finally:
            self.accounts.sources = {one.name: SourceAccount(lines_read=one.rows_read(run)) for one in plan.sources}
        evaluator.waiting.clear()
        for step in plan.steps:
            step.conclude(run)

        observer.phase("flush", self.retraction.iterations)
        groups = evaluator.groups()
        if most := plan.error_handling.max_group_buffer:
            groups.oversize = oversize_groups(sinks.held, ledger, most)
        sinks.flush(groups)
        self.letters = dead_letters.gather(plan, run, ledger, groups, observer, note_letters)

        accounts = self.accounts
        accounts.nodes = node_accounts(plan, engine.notes.counts, ledger)
        accounts.outputs = {sink.name: OutputAccount(sinks.written[sink.name], []) for sink in plan.sinks}
        accounts.distinct_rows_written = sinks.distinct_lines()
        tally(accounts, plan, run)
        accounts.remarks = remarks(plan, run, groups, accounts)
        check_rates(plan, run, accounts)
        self.dead_letter_files.write(self.letters, run, delivery, to_files=self.request.publishes)

    def _start(self, engine: Engine, fail_fast: FailFast) -> Run:
        with_extras = [
            source.number
            for source in self.plan.sources
            if source.input.has_extras([file for step, _, file in self.files if step == source.number])
        ]
        patches = self.request.corrections.patches(self.plan, engine)
        return Run(
            engine=engine,
            execution_id=self.execution_id,
            batch_id=self.batch_id,
            started=self.started,
            files=self.files,
            with_extras=frozenset(with_extras),
            revisable=self.plan.regions.revisable,
            row_limit=self.request.row_limit,
            patches=patches,
            halted=lambda source: not patches and fail_fast.halted(source),
        )

    def _publish(self, publication: Publication, delivery: Delivery) -> None:
        letters = []
        for index, destination in enumerate(self.dead_letter_files.destinations):
            letters += delivery.files.get(index, [])
            if index not in delivery.files:
                publication.retire(*destination.output.targets(self.naming))
        for sink in self.plan.sinks:
            for pieces in sink.output.sequels(self.naming, {file.target.path for file in delivery.files[sink.name]}):
                publication.retire_series(pieces)
        self.request.check_cancelled()
        self.publishing = True
        final = publication.publish(partial(sidecar, self.plan.document.path, self.naming))
        self.published = True
        self.accounts.dead_letters.files = [final[file.target.path] for file in letters]
        for name, output in self.accounts.outputs.items():
            output.files = [final[file.target.path] for file in delivery.files[name]]
