"""Small steps on streams that `why` and `fix` share."""

import polars as pl

from holdback.nodes.origin import ORIGIN
from holdback.runtime import Engine, Rows, Table, first_rows


def rows_of(frame: pl.DataFrame, engine: Engine) -> Rows:
    return Table([engine.store().keep(frame)]).stream(engine)


def count_origins(rows: Rows) -> int:
    return sum(first_rows(rows.only(ORIGIN), [ORIGIN]).map(len))
