"""Strings. Lengths and positions count code points, from 0."""

import polars as pl

from holdback.cxl.builtins.table import builtin
from holdback.cxl.lowering.builder import Builder
from holdback.cxl.lowering.limits import bounded, concatenated
from holdback.cxl.lowering.value import Value
from holdback.values import STRING

_SHORT_PADDING = 256
_ITEM_BYTES = 32


@builtin("string.upper() -> string", '"straße".upper()', "STRASSE")
def upper(build: Builder, text: Value) -> pl.Expr:
    """Upper case, by the full Unicode rules."""
    return text.expr.str.to_uppercase()


@builtin("string.lower() -> string", '"ÉTÉ".lower()', "été")
def lower(build: Builder, text: Value) -> pl.Expr:
    """Lower case, by the full Unicode rules."""
    return text.expr.str.to_lowercase()


@builtin("string.trim() -> string", '" a b ".trim()', "a b")
def trim(build: Builder, text: Value) -> pl.Expr:
    """Removes white space from both ends."""
    return text.expr.str.strip_chars()


@builtin("string.trim_start() -> string", '" a ".trim_start() + "."', "a .")
def trim_start(build: Builder, text: Value) -> pl.Expr:
    """Removes leading white space."""
    return text.expr.str.strip_chars_start()


@builtin("string.trim_end() -> string", '"." + " a ".trim_end()', ". a")
def trim_end(build: Builder, text: Value) -> pl.Expr:
    """Removes trailing white space."""
    return text.expr.str.strip_chars_end()


@builtin("string|array.length() -> int", '"Zoë".length()', "3")
def length(build: Builder, value: Value) -> pl.Expr:
    """The number of code points, or of elements."""
    return (value.expr.str.len_chars() if value.type == STRING else value.expr.list.len()).cast(pl.Int64)


@builtin("string.reverse() -> string", '"stop".reverse()', "pots")
def reverse(build: Builder, text: Value) -> pl.Expr:
    """The code points, last first."""
    # Polars' own `reverse` keeps a letter and its accents together.
    return text.expr.str.split("").list.reverse().list.join("")


@builtin("string.starts_with(s: string) -> bool", '"AB-1".starts_with("AB")', "true")
def starts_with(build: Builder, text: Value, part: Value) -> pl.Expr:
    """Whether it begins with `s`."""
    return text.expr.str.starts_with(part.expr)


@builtin("string.ends_with(s: string) -> bool", '"a.csv".ends_with(".xml")', "false")
def ends_with(build: Builder, text: Value, part: Value) -> pl.Expr:
    """Whether it ends with `s`."""
    return text.expr.str.ends_with(part.expr)


@builtin("string.contains(s: string) -> bool", '"ab".contains(".")', "false")
def contains(build: Builder, text: Value, part: Value) -> pl.Expr:
    """Whether the plain text `s` is in it."""
    return text.expr.str.contains(part.expr, literal=True)


@builtin("string.replace(old: string, new: string) -> string", '"1.000.000".replace(".", "")', "1000000")
def replace(build: Builder, text: Value, old: Value, new: Value) -> pl.Expr:
    """Replaces every occurrence of the plain text `old`. An empty one matches around each character."""
    if old.literal is None or new.literal is None:
        return joined(build, split_text(text.expr, old), new)
    whole = text.expr
    if (growth := len(new.literal.encode()) - len(old.literal.encode())) > 0:
        whole = build.column(whole)
        found = whole.str.count_matches(old.literal, literal=True) if old.literal else whole.str.len_chars() + 1
        whole = bounded(build, whole, whole.str.len_bytes() + found.cast(pl.Int64) * growth, "putting in ", new)
    return whole.str.replace_all(old.literal, new.literal, literal=True)


@builtin("string.substring(start: int, length?: int) -> string", '"2031-02".substring(5, 2)', "02")
def substring(build: Builder, text: Value, start: Value, count: Value) -> pl.Expr:
    """The part from `start`. A negative or null `start` is 0; a negative or null `length` runs to the end."""
    most = pl.when(count.expr >= 0).then(count.expr).otherwise(2**62)
    return text.expr.str.slice(start.expr.fill_null(0).clip(0, 2**62), most.clip(0, 2**62))


@builtin("string.left(n: int) -> string", '"abc".left(2)', "ab")
def left(build: Builder, text: Value, count: Value) -> pl.Expr:
    """The first `n` characters. Null if `n` is negative."""
    return text.expr.str.head(_natural(count))


@builtin("string.right(n: int) -> string", '"abc".right(2)', "bc")
def right(build: Builder, text: Value, count: Value) -> pl.Expr:
    """The last `n` characters. Null if `n` is negative."""
    return text.expr.str.tail(_natural(count))


@builtin("string.pad_left(n: int, s?: string) -> string", '"42".pad_left(5, "0")', "00042")
def pad_left(build: Builder, text: Value, width: Value, fill: Value) -> pl.Expr:
    """Fills up to `n` characters in front, with the first character of `s` or a space. Fails past 10 MiB."""
    return _padded(build, text, width, fill, in_front=True)


@builtin("string.pad_right(n: int, s?: string) -> string", '"ab".pad_right(4, ".")', "ab..")
def pad_right(build: Builder, text: Value, width: Value, fill: Value) -> pl.Expr:
    """As `pad_left`, but fills at the end."""
    return _padded(build, text, width, fill, in_front=False)


@builtin("string.repeat(n: int) -> string", '"ab".repeat(2)', "abab")
def repeat(build: Builder, text: Value, count: Value) -> pl.Expr:
    """`n` copies. Null if `n` is negative; fails past 10 MiB."""
    return _repeated(build, text.expr, _natural(count), pl.lit(0), count)


@builtin("string.concat(s: text…) -> string", '"a".concat(null, "-", "b")', "a-b")
def concat(build: Builder, text: Value, *parts: Value) -> pl.Expr:
    """Appends each argument, skipping nulls. An Any adds its text."""
    return concatenated(build, text.expr, *(part.text().fill_null("") for part in parts))


@builtin("string.split(separator: string) -> array", '"a,,b".split(",")', "[a, , b]")
def split(build: Builder, text: Value, separator: Value) -> pl.Expr:
    """The pieces between separators, empty ones too."""
    whole = build.column(text.expr)
    cuts = whole.str.count_matches(separator.literal, literal=True) if separator.literal else whole.str.len_bytes()
    build.reserve(cuts.cast(pl.Int64) * _ITEM_BYTES)
    return split_text(whole, separator).list.eval(Value(pl.element(), STRING).boxed())


def split_text(text: pl.Expr, separator: Value) -> pl.Expr:
    if separator.literal:
        return text.str.split(separator.literal)
    characters = pl.concat_list(pl.lit(""), text.str.extract_all("(?s)."), pl.lit(""))
    return pl.when(separator.expr == "").then(characters).otherwise(text.str.split(separator.expr))


def joined(build: Builder, pieces: pl.Expr, separator: Value) -> pl.Expr:
    pieces, between = build.column(pieces), build.column(separator.expr)
    added = (pieces.list.len().cast(pl.Int64) - 1) * between.str.len_bytes()
    size = pieces.list.eval(pl.element().str.len_bytes()).list.sum() + added
    return bounded(build, pieces, size, "putting in ", separator).list.join(between)


def _natural(count: Value) -> pl.Expr:
    return pl.when(count.expr >= 0).then(count.expr)


def _padded(build: Builder, text: Value, width: Value, fill: Value, *, in_front: bool) -> pl.Expr:
    if 0 <= (width.literal or -1) <= _SHORT_PADDING and fill.is_fixed:
        pad = text.expr.str.pad_start if in_front else text.expr.str.pad_end
        return pad(width.literal, (fill.literal or " ")[0])
    character = (fill.expr.fill_null("") + " ").str.head(1)
    missing = (_natural(width) - text.expr.str.len_chars()).clip(0)
    padding = _repeated(build, character, missing, text.expr.str.len_bytes(), width)
    return padding + text.expr if in_front else text.expr + padding


def _repeated(build: Builder, text: pl.Expr, count: pl.Expr, other_bytes: pl.Expr, asked: Value) -> pl.Expr:
    text, count = build.column(text), build.column(count)
    size = (text.str.len_bytes() * count.cast(pl.Float64) + other_bytes) * (count > 0)
    count = bounded(build, count, size, "a count of ", asked)
    copies = build.column(build.reached(pl.when(text == "").then(count.clip(0, 0)).otherwise(count)))
    build.reserve(copies * text.str.len_bytes())
    # In a batch of one row, Polars refuses to put in a null.
    return text.str.head(0).str.pad_end(copies, "x").str.replace_all("x", text.fill_null(""), literal=True)
