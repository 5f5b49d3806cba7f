"""Dead letters as the user gets them: the columns of the file, and which file each goes to."""

from functools import cache, partial
from pathlib import PurePosixPath
from typing import Any, NamedTuple

import polars as pl

from holdback.commit.causes import CAUSE, FLUSH, failure_id
from holdback.commit.dead_letters import ID, TRIGGER, name_of, record_columns
from holdback.commit.delivery import Delivery
from holdback.errors import Fatal
from holdback.formats import MERGED, Output, SinkFormat
from holdback.formats.input.typing.rows import MISFITS
from holdback.formats.output.lossless import always_writable, unnested
from holdback.nodes.failures import BLAME, SHOWN_LINE, SHOWN_ORIGIN, STAGE, STEP
from holdback.nodes.origin import MAX_STEPS, ROUTE, step_of
from holdback.nodes.run import Run
from holdback.nodes.variables import file_path
from holdback.plan import Plan
from holdback.runtime import Rows, Table
from holdback.values import BOOL, CATEGORY, DETAIL, EXTRAS, FIELD, INT, STRING, VALUE

PREFIX = "_cxl_dlq_"
_OWN_FORMATS = (".parquet", ".xlsx", ".ndjson")
_REASONS = ("error_category", "error_detail")
_FIELDS = (
    "id", "trigger_id", "timestamp", "source_file", "source_name", "source_row", "triggering_field", "triggering_value",
    *_REASONS, "stage", "route", "trigger",
)  # fmt: skip


class Destination(NamedTuple):
    output: Output
    takes: pl.Expr
    nests: bool


class DeadLetterFiles:
    def __init__(self, plan: Plan) -> None:
        self.plan, config = plan, plan.error_handling.dlq
        self.fields = [name for name in _FIELDS if config.include_reason or name not in _REASONS]
        columns = {PREFIX + name: {"source_row": INT, "trigger": BOOL}.get(name, STRING) for name in self.fields}
        self.records = {}  # the file's name for each record column, which may come from an earlier dead-letter file
        for name in record_columns(plan) if config.include_source_row else ():
            shown = name
            while shown in columns:
                shown = f"record.{shown}"
            self.records[name], columns[shown] = shown, STRING
        self.columns = columns
        self.extras = config.include_source_row and any(source.layout.extras_from for source in plan.sources)

        self.path = config.path or f"{plan.settings.name.replace('/', '_')}.dlq.csv"
        own = {s.number: limit.path for s in plan.sources if (limit := config.per_source.get(s.name)) and limit.path}
        maker = step_of(SHOWN_ORIGIN)
        self.destinations = [self._destination(self.path, ~maker.is_in(list(own)))]
        self.destinations += [self._destination(path, maker == number) for number, path in own.items()]

    def write(self, letters: Table | None, run: Run, delivery: Delivery, to_files: bool) -> None:
        """A file's name in the delivery is its destination's index. The caller's frame, under None, has them all."""
        has_extras = self.extras and bool(run.with_extras)
        if letters and delivery.keeps_frames:
            whole = self._destination("letters.parquet", pl.lit(True))
            delivery.write(None, whole.output, self._shown(letters, run), has_extras, to_files=False)
        for index, destination in enumerate(self.destinations if letters and to_files else ()):
            assert letters is not None
            if len(self.destinations) == 1 or any(letters.stream(run.engine).map(partial(_takes_any, destination))):
                rows = self._shown(letters, run).map(partial(_writable, destination))
                delivery.write(index, destination.output, rows, has_extras, to_frames=False)

    def _shown(self, letters: Table, run: Run) -> Rows:
        """With the file's columns, and SHOWN_ORIGIN."""
        fields = {
            "timestamp": pl.lit(run.started.isoformat()),
            "source_file": file_path(run),
            "source_name": name_of(step_of(SHOWN_ORIGIN), self.plan.sources).fill_null(MERGED),
            "source_row": pl.col(SHOWN_LINE) // MAX_STEPS,
            "triggering_field": pl.col(FIELD),
            "triggering_value": pl.col(VALUE),
            "error_category": pl.col(CATEGORY),
            "error_detail": _coded_detail(self.plan),
            "stage": pl.col(STAGE),
            "route": pl.col(ROUTE),
            "trigger": pl.col(TRIGGER),
        }
        ends = letters.stream(run.engine).scan(
            lambda frame: (frame.height, frame[ID][-1]), lambda before, own: (before[0] + own[0], own[1]), (0, -1)
        )
        return ends.map(partial(self._show, fields, run.execution_id))

    def _show(
        self, fields: dict[str, pl.Expr], run_id: str, batch: tuple[pl.DataFrame, tuple[int, Any]]
    ) -> pl.DataFrame:
        frame, (start, last) = batch
        # A failure's id follows from its origin and step, so that a row can name it without looking it up.
        repeats = pl.col(ID) == pl.col(ID).shift(fill_value=last)
        own = pl.when(repeats).then(-1 - pl.int_range(start, start + frame.height)).otherwise(ID)
        blamed = pl.when(TRIGGER).then(own).when(pl.col(STEP) == FLUSH).then(CAUSE).otherwise(failure_id(BLAME))
        own_ids = _uuids(frame.select(own).to_series(), run_id)
        blamed_ids = own_ids if frame[TRIGGER].all() else _uuids(frame.select(blamed).to_series(), run_id)
        ids = {"id": pl.lit(own_ids), "trigger_id": pl.lit(blamed_ids)}
        return frame.select(
            *((fields | ids)[name].alias(PREFIX + name) for name in self.fields),
            *(frame[name].alias(shown) for name, shown in self.records.items()),
            *([EXTRAS] if self.extras and EXTRAS in frame else []),
            SHOWN_ORIGIN,
        )

    def _destination(self, path: str, takes: pl.Expr) -> Destination:
        extension = PurePosixPath(path.lower().removesuffix(".gz").removesuffix(".zst")).suffix
        literal = path.replace("{", "{{").replace("}", "}}")
        config = SinkFormat(
            path=path if literal == path else literal, type=None if extension in _OWN_FORMATS else "csv"
        )
        nests, plain = extension == ".ndjson", pl.Series(list(self.columns))
        names = dict(zip(plain, unnested(plain) if nests else plain, strict=True))
        columns = {names[name]: type_ for name, type_ in self.columns.items()}
        stored_as = {escaped: name for name, escaped in names.items()}
        output = Output(config, node="dlq", columns=columns, stored_as=stored_as, may_have_extras=self.extras)
        return Destination(output, takes, nests)


def _coded_detail(plan: Plan) -> pl.Expr:
    """In the file, a rejected line's reason starts with its code and Source."""
    starts = {source.number: f"E126: in the Source `{source.label}`, " for source in plan.sources}
    start = pl.when(pl.col(CATEGORY).is_in(MISFITS)).then(pl.col(STEP).replace_strict(starts, default=None))
    return pl.coalesce(start + pl.col(DETAIL), DETAIL)


def _takes_any(destination: Destination, frame: pl.DataFrame) -> bool:
    return bool(frame.select(destination.takes.any()).item())


def _writable(destination: Destination, frame: pl.DataFrame) -> pl.DataFrame:
    frame = frame.filter(destination.takes)
    if EXTRAS in frame:
        frame = frame.with_columns(always_writable(frame[EXTRAS], destination.nests))
    passed, failed = destination.output.sift(frame)
    if failed is not None:
        remedy = "give `dlq.path` another format, such as .csv or .parquet"
        raise Fatal(f"a dead letter cannot be written whole: {failed[DETAIL][0]}", remedy=remedy)
    return passed


def _uuids(numbers: pl.Series, run_id: str) -> pl.Series:
    """Version 7, with the run's time. The low 62 bits hold the number, and one more bit its sign."""
    size = numbers.abs()
    head = pl.Series([f"{run_id[:15]}{run_id[-2:]}{sign}-{variant}" for sign in "01" for variant in "89ab"])
    variant = _spelled(head, size // (1 << 60) + (numbers < 0).cast(pl.Int64) * 4)
    first, *middle = (_spelled(_hex_digits(), size // (1 << shift) % (1 << 12)) for shift in (48, 36, 24, 12))
    last = pl.lit(_hex_digits().gather(size % (1 << 12)))
    return pl.select(pl.concat_str(variant, first, pl.lit("-"), *middle, last)).to_series()


def _spelled(spellings: pl.Series, indexes: pl.Series) -> pl.Expr:
    """The high digits are mostly the same for a whole batch."""
    same = len(indexes) > 1 and indexes.min() == indexes.max()
    return pl.lit(spellings[indexes[0]] if same else spellings.gather(indexes))


@cache
def _hex_digits() -> pl.Series:
    return pl.Series([f"{value:03x}" for value in range(1 << 12)])
