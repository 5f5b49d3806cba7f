"""Write the order lines of a folder again in other formats and awkward shapes: shapes.py FOLDER NAME..."""

import sys
from collections.abc import Callable
from pathlib import Path

import polars as pl
from cases import MANY_COLUMNS, ORDERS, WIDTHS, pipeline, sink, source

import holdback

SMALL_FILES = 5000
LINES_A_SMALL_FILE = 20  # at least


def texts(path: Path) -> pl.DataFrame:
    return pl.read_csv(path.with_name("orders.csv"), infer_schema=False)


def converted(path: Path) -> None:
    layout = {"type": "fixed_width", "schema": WIDTHS} if path.suffix == ".txt" else {}
    holdback.run(pipeline(source(str(path.with_name("orders.csv"))), sink(str(path), **layout)))


def quoted(path: Path) -> None:
    texts(path).write_csv(path, quote_style="always")


def breaks(path: Path) -> None:
    texts(path).with_columns(pl.col("note") + '\n"as agreed"').write_csv(path)


def ragged(path: Path) -> None:
    """One line in ten has a cell too many or too few."""
    lines = pl.Series(path.with_name("orders.csv").read_text().splitlines())
    place, line = pl.int_range(pl.len()) % 20, pl.first()
    changed = pl.when(place == 5).then(line + ",more").when(place == 15).then(line.str.slice(12)).otherwise(line)
    lines.to_frame().select(changed).write_csv(path, include_header=False, quote_style="never")


def european(path: Path) -> None:
    day = pl.col("day").str.to_date().dt.strftime("%d.%m.%Y")
    frame = texts(path).with_columns(day, pl.col("price").str.replace(".", ",", literal=True), pl.col("note") + " é")
    path.write_text(frame.write_csv(separator=";", line_terminator="\r\n"), "cp1252", newline="")


def columns(path: Path) -> None:
    """As many cells as there are in the order lines."""
    frame = texts(path)
    height = frame.height * len(ORDERS) // len(MANY_COLUMNS)
    cells = {
        column["name"]: frame.to_series(at % frame.width).shift(-(at // frame.width)).head(height)
        for at, column in enumerate(MANY_COLUMNS)
    }
    pl.DataFrame(cells).write_csv(path)


def files(path: Path) -> None:
    frame = texts(path)
    path.mkdir()
    for number, part in enumerate(frame.iter_slices(max(frame.height // SMALL_FILES, LINES_A_SMALL_FILE))):
        part.write_csv(path / f"{number:05}.csv")


def events(path: Path) -> None:
    """A line a second, but one in a thousand comes a day late."""
    second = pl.int_range(pl.len())
    at = pl.datetime(2026, 1, 1) + pl.duration(seconds=second - (second % 1000 == 999) * 86_400)
    texts(path).with_columns(day=at).write_csv(path)


def bands(path: Path) -> None:
    low = pl.int_range(0, 100_100, 10)
    as_price = pl.lit("0.01").cast(pl.Decimal(18, 2))
    pl.select(band=low // 10, low=low * as_price, high=(low + 10) * as_price).write_csv(path)


def rates(path: Path) -> None:
    """Each department's rate for each week, the latest first."""
    days = pl.select(since=pl.date_range(pl.date(2026, 1, 1), pl.date(2026, 12, 31), "1w").reverse())
    texts(path).select(pl.col("dept").unique().sort()).join(days, how="cross").with_row_index("rate").write_csv(path)


def fixes(path: Path) -> None:
    holdback.fix(pipeline(source(str(path.with_name("orders.csv")), strict=True), sink()), path)
    pl.read_csv(path, infer_schema=False).with_columns(now=pl.lit("1")).write_csv(path)


SHAPES: dict[str, Callable[[Path], None]] = {
    shape.__name__: shape for shape in (quoted, breaks, ragged, european, columns, files, events, bands, rates, fixes)
}


def make(path: Path) -> None:
    SHAPES.get(path.stem, converted)(path)


if __name__ == "__main__":
    for name in sys.argv[2:]:
        make(Path(sys.argv[1], name))
