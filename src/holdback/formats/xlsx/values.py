"""What a sheet's cells mean, given their text, their type and what their style displays."""

from datetime import datetime

import polars as pl

from holdback.formats.output.series import as_text
from holdback.values import BOOL, DATE, DATETIME, FLOAT, INT, STRING, Kind, box
from holdback.values.boxes import TAGS
from holdback.values.series import evaluate, mended, nulls

EMPTY = TAGS[Kind.STRING]

_TEXT = pl.first()
_DAY = 86_400_000  # Excel keeps milliseconds
_FALSE_LEAP_DAY = 60  # Excel believes in 29 February 1900, so earlier days are off by one


def boxes_of(cells: pl.DataFrame, shared: pl.Series, day_zero: datetime) -> tuple[pl.Series, pl.Series]:
    """The values as they are stored, and as Excel shows them."""
    boxes = nulls(cells.height).fill_null(EMPTY)
    filled = cells.select("type", "display", "text").with_row_index().drop_nulls("text")
    for (type_, display), alike in filled.partition_by("type", "display", as_dict=True).items():
        texts = alike["text"]
        match type_:
            case "n" if display == "number":
                values = _numbers(texts)
            case "n":
                values = _times(_parsed(texts), display, day_zero)
                values = values.fill_null(_numbers(texts)) if values.has_nulls() else values
            case "s":
                values = shared.gather(texts.str.strip_chars().cast(pl.UInt32))
            case "b":
                values = evaluate(texts, box(_TEXT.is_in(["1", "true"]), BOOL))
            case "d":
                values = evaluate(texts, _iso_dates())
            case _:  # a text of its own, or an error such as #N/A
                values = evaluate(texts, box(_TEXT, STRING))
        boxes.scatter(alike["index"], values.fill_null(EMPTY))
    return boxes, mended(boxes, boxes.str.starts_with(TAGS[Kind.FLOAT]) & (boxes.str.len_bytes() > 17), _as_shown)


def _numbers(texts: pl.Series) -> pl.Series:
    whole = evaluate(texts, box(_TEXT.cast(pl.Int64, strict=False), INT))
    return mended(whole.fill_null(texts), whole.is_null(), lambda others: _floats(_parsed(others)))


def _parsed(texts: pl.Series) -> pl.Series:
    return texts.str.strip_chars().cast(pl.Float64)


def _floats(numbers: pl.Series) -> pl.Series:
    return TAGS[Kind.FLOAT] + as_text(numbers, FLOAT)


def _as_shown(boxes: pl.Series) -> pl.Series:
    """Excel shows 15 digits. The rest is noise from its binary arithmetic, as in 0.30000000000000004."""
    numbers = boxes.str.slice(1).cast(pl.Float64)
    return _floats(pl.Series([number if number.is_integer() else float(f"{number:.15g}") for number in numbers]))


def _times(days: pl.Series, display: str, day_zero: datetime) -> pl.Series:
    """Null where the number is too large to be one."""
    whole = days.floor()
    elapsed = (whole * _DAY + ((days - whole) * _DAY).round()).cast(pl.Int64, strict=False)
    if display == "duration":
        return evaluate(elapsed, _clock(_TEXT))
    if day_zero.year < 1900:
        elapsed += elapsed.is_between(_DAY, _FALSE_LEAP_DAY * _DAY, "left").cast(pl.Int64) * _DAY
    first, last = ((moment - day_zero).total_seconds() * 1000 for moment in (datetime.min, datetime.max))
    in_range = pl.when(_TEXT.is_between(first, last, "left")).then(_TEXT)
    moments = evaluate(elapsed, day_zero + pl.duration(milliseconds=in_range))
    timed = ((elapsed % _DAY != 0) | (display != "date")).arg_true()
    of_no_day = elapsed.is_between(0, _DAY, "left").arg_true()
    boxes = TAGS[Kind.DATE] + as_text(moments.dt.date(), DATE)
    boxes.scatter(timed, TAGS[Kind.DATETIME] + as_text(moments.gather(timed), DATETIME))
    return boxes.scatter(of_no_day, evaluate(elapsed.gather(of_no_day), _clock(_TEXT)))


def _clock(milliseconds: pl.Expr) -> pl.Expr:
    """As text, such as 36:05:00."""
    sign, length = pl.when(milliseconds < 0).then(pl.lit("-")).otherwise(pl.lit("")), milliseconds.abs()
    rest = (length % 3_600_000 * 1_000_000).cast(pl.Time).dt.to_string(":%M:%S%.f")
    return box(sign + (length // 3_600_000).cast(pl.String).str.zfill(2) + rest, STRING)


def _iso_dates() -> pl.Expr:
    moment = _TEXT.str.strip_suffix("Z").str.to_datetime("%Y-%m-%dT%H:%M:%S%.f", time_unit="us", strict=False)
    return pl.coalesce(
        box(moment, DATETIME), box(_TEXT.str.to_date("%Y-%m-%d", strict=False), DATE), box(_TEXT, STRING)
    )
