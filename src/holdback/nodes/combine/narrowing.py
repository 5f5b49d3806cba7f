"""Which build rows can matter to some rows, of which only the least and greatest values are known."""

import operator

import polars as pl

from holdback.nodes.combine.links import Link

_COMPARE = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def relevant(link: Link, firsts: bool, build: pl.DataFrame, bounds: pl.DataFrame) -> pl.DataFrame:
    """With `firsts`, nothing of a key matters after two rows that are in range for all."""

    def in_range(for_all: bool) -> pl.Expr:
        tests = []
        for name, symbol in link.ranges.items():
            values = pl.lit(bounds[name])
            tests.append(_COMPARE[symbol](pl.col(name), values.min() if for_all == ("<" in symbol) else values.max()))
        return pl.all_horizontal(pl.repeat(True, pl.len()), *tests)

    build = build.filter(in_range(for_all=False))
    if not firsts:
        return build
    earlier = in_range(for_all=True).cum_sum().shift(fill_value=0)
    return build.filter((earlier.over(link.equalities) if link.equalities else earlier) < 2)
