"""A fixes file, laid over the Sources of one run."""

import logging
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path

import polars as pl

from holdback.commit.accounts import Accounts
from holdback.commit.corrections import Corrections
from holdback.nodes.counts import Count
from holdback.nodes.origin import ORIGIN, number_of, step_of
from holdback.nodes.run import Patch, Run
from holdback.plan import Plan
from holdback.report.fixes.entries import answers, refusal, refuse_conflicts
from holdback.report.fixes.patch import APPLIED, STALE, SourcePatch, Span
from holdback.report.fixes.sheet import read_sheet
from holdback.runtime import Engine, Notes, SortKey, Table, noted, sort
from holdback.values import LINE

log = logging.getLogger("holdback")
_SPAN_ROWS = 20_000


class Fixes(Corrections):
    def __init__(self, path: str, *, listing: bool = False) -> None:
        """For `listing` what is left to correct, the file need not exist, and an outdated fix is only passed over."""
        self.path, self.listing = path, listing
        self.sheet: Table | None = None
        self.spans: list[Span] = []
        self.is_verified = False

    @property
    def paths(self) -> list[str]:
        return [str(Path(self.path).absolute())]

    def patches(self, plan: Plan, engine: Engine) -> Mapping[str, Patch]:
        if not self.listing or (Path(self.path).exists() and Path(self.path).stat().st_size):
            self.sheet = read_sheet(self.path, engine)
            fixes = self.sheet.stream(engine).map(partial(answers, sources=plan.sources, path=self.path))
            fixes = sort(fixes, [SortKey(pl.col(ORIGIN))])
            refuse_conflicts(fixes, [ORIGIN, "field", "check"] if self.listing else [ORIGIN, "field"], self.path)
            if unchecked := sum(fixes.map(lambda frame: frame["check"].null_count())):
                warning = "%s: %d fix(es) have no `check`, so a change to their lines goes unseen"
                log.warning(warning, self.path, unchecked)
            self.spans = [span for spans in fixes.results(_spans) for span in spans]
        return {
            source.name: SourcePatch(source.input, own, self.path, self.listing)
            for source in plan.sources
            if (own := [span for span in self.spans if source.number in span.steps]) or self.listing
        }

    def verify(self, run: Run, accounts: Accounts) -> None:
        if not self.is_verified:
            self.is_verified = True
            self._refuse_outdated(run)
            accounts.fixes_applied = run.engine.notes.counts[APPLIED]

    def _refuse_outdated(self, run: Run) -> None:
        read = {step: run.engine.notes.counts[step, Count.CREATED] for span in self.spans for step in span.steps}
        is_gone = number_of() > step_of().replace_strict(read, return_dtype=pl.Int64)
        lines = [span.fixes.load().filter(is_gone)[LINE] for span in self.spans if not run.row_limit]
        if changed := noted(run.engine, STALE):
            lines.append(changed.load()[LINE])
        if not any(map(len, lines)):
            return
        fault = "the input line that is to be fixed has changed since `check` was written, or is gone"
        remedy = "delete those rows, and run `holdback fix` again to list what the input needs now"
        outdated = refusal(self.path, lines, fault, remedy)
        if not self.listing:
            raise outdated
        log.warning("%s; a run will refuse the file until those rows are deleted", outdated.message)


def _spans(frames: Iterable[pl.DataFrame], notes: Notes) -> list[Span]:
    pieces = (piece for frame in frames for piece in frame.iter_slices(_SPAN_ROWS))
    return [Span(piece[ORIGIN][0], piece[ORIGIN][-1], Table([notes.store.keep(piece)])) for piece in pieces]
