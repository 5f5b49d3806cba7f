"""The steps, but for loops. Each says which columns it reads and sets, so that `schedule` can arrange them."""

from collections.abc import Callable, Iterable, Sequence

import polars as pl
from msgspec import Struct

from holdback.cxl.machine.run import ROW, Crowded, Run, log
from holdback.cxl.scope import Variable
from holdback.values.series import nulls

_BATCH_TEXT_BYTES = 8 * 2**20


class Step(Struct, frozen=True):
    def run(self, run: Run) -> None:
        raise NotImplementedError

    def reads(self) -> Iterable[str]:
        return ()

    def sets(self) -> Iterable[str]:
        return ()


class Assign(Step, frozen=True):
    """Adds columns that do not depend on each other."""

    expressions: tuple[pl.Expr, ...]

    def run(self, run: Run) -> None:
        run.frame = run.frame.with_columns(self.expressions)

    def reads(self) -> Iterable[str]:
        return [name for expression in self.expressions for name in expression.meta.root_names()]

    def sets(self) -> Iterable[str]:
        return [expression.meta.output_name() for expression in self.expressions]


class Apply(Step, frozen=True):
    """Adds a column that no single Polars expression can give."""

    function: Callable[..., pl.Series]
    arguments: tuple[str, ...]
    result: str

    def run(self, run: Run) -> None:
        run.add(self.result, self.function(*(run.frame[name] for name in self.arguments)))

    def reads(self) -> Iterable[str]:
        return self.arguments

    def sets(self) -> Iterable[str]:
        return (self.result,)


class Drop(Step, frozen=True):
    names: tuple[str, ...]

    def run(self, run: Run) -> None:
        run.frame = run.frame.drop(self.names)


class Begin(Step, frozen=True):
    """Starts a statement: what its failures are to say about it."""

    field: str | None
    read: str

    def run(self, run: Run) -> None:
        run.field, run.read = self.field, self.read


class Check(Step, frozen=True):
    """Fails the rows for which the condition is true."""

    condition: str
    detail: pl.Expr
    value: pl.Expr
    category: str | None = None

    def run(self, run: Run) -> None:
        if run.frame[self.condition].any() and (failing := run.living(self.condition)).any():
            run.fail(failing, self.detail, self.value, self.category)

    def reads(self) -> Iterable[str]:
        return (self.condition, *self.detail.meta.root_names(), *self.value.meta.root_names())


class Reserve(Step, frozen=True):
    """Has the batch taken in slices if its rows are about to build too many bytes together."""

    size: str

    def run(self, run: Run) -> None:
        if run.divisible and run.frame.height > 1 and (total := int(run.frame[self.size].sum())) > _BATCH_TEXT_BYTES:
            raise Crowded(2 * total // _BATCH_TEXT_BYTES)

    def reads(self) -> Iterable[str]:
        return (self.size,)


class Keep(Step, frozen=True):
    """Drops the rows for which the condition is not true."""

    condition: str

    def run(self, run: Run) -> None:
        run.keep(run.living(self.condition))

    def reads(self) -> Iterable[str]:
        return (self.condition,)


class Write(Step, frozen=True):
    """Sets a pipeline or source variable."""

    variable: Variable
    value: str

    def run(self, run: Run) -> None:
        values, rows = run.frame[self.value], run.living().arg_true()
        run.write(self.variable, rows, values.gather(rows))
        run.frame = run.frame.with_columns(values.alias(self.variable.column))

    def reads(self) -> Iterable[str]:
        return (self.value,)

    def sets(self) -> Iterable[str]:
        return (self.variable.column,)


class Log(Step, frozen=True):
    level: int
    condition: str | None
    message: pl.Expr

    def run(self, run: Run) -> None:
        if log.isEnabledFor(self.level):
            rows = run.gather(set(self.message.meta.root_names()), run.living(self.condition).arg_true().alias(ROW))
            run.messages.append((self.level, rows.with_columns(self.message.alias(ROW))[ROW]))

    def reads(self) -> Iterable[str]:
        return (*filter(None, [self.condition]), *self.message.meta.root_names())


class Warn(Step, frozen=True):
    """Gives a warning if the condition is true for some row."""

    condition: str
    warn: Callable[[], None]

    def run(self, run: Run) -> None:
        if run.living(self.condition).any():
            self.warn()

    def reads(self) -> Iterable[str]:
        return (self.condition,)


class Nested(Step, frozen=True, kw_only=True):
    """A step that sets one column by running other steps."""

    body: Sequence[Step]
    result: str
    captured: tuple[str, ...] = ()  # the outer columns that the body reads; `schedule` finds them

    def given(self) -> Iterable[str]:
        """The columns that it makes for its body."""
        return ()

    def taken(self) -> Iterable[str]:
        """The columns that it wants from its body."""
        return (self.result,)

    def sets(self) -> Iterable[str]:
        return (self.result, *(step.variable.column for step in every_step(self.body) if isinstance(step, Write)))


class Case(Nested, frozen=True, kw_only=True):
    """One type that an Any may hold. Most batches hold few types, so most cases are skipped."""

    condition: str
    dtype: pl.DataType

    def run(self, run: Run) -> None:
        before = run.frame
        if before[self.condition].any():
            values = run.execute(self.body).frame[self.result]
        else:
            values = nulls(before.height, self.dtype)
        run.frame = before
        run.add(self.result, values)

    def reads(self) -> Iterable[str]:
        return (self.condition, *self.captured)


def every_step(steps: Iterable[Step]) -> Iterable[Step]:
    for step in steps:
        yield step
        if isinstance(step, Nested):
            yield from every_step(step.body)
