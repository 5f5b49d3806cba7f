"""File paths, as text with `/` between the parts. No file is touched."""

import polars as pl

from holdback.cxl.builtins.table import builtin
from holdback.cxl.lowering.builder import Builder
from holdback.cxl.lowering.value import Value
from holdback.values import STRING


@builtin("string.file_name() -> string", '"in/may.tar.gz".file_name()', "may.tar.gz")
def file_name(build: Builder, path: Value) -> pl.Expr:
    """The last part. Null if there is none, or if it is `..`."""
    name = build.column(_last_part(_trimmed(path.expr)))
    return pl.when(~name.is_in(["", ".", ".."])).then(name)


@builtin("string.file_stem() -> string", '"in/a.tar.gz".file_stem()', "a.tar")
def file_stem(build: Builder, path: Value) -> pl.Expr:
    """The file name without its extension."""
    name = build.column(file_name(build, path))
    return name.str.strip_suffix(("." + _extension(name)).fill_null(""))


@builtin("string.extension() -> string", '"in/may.tar.gz".extension()', "gz")
def extension(build: Builder, path: Value) -> pl.Expr:
    """What follows the file name's last dot. Null if it has none, or only a leading one."""
    return _extension(build.column(file_name(build, path)))


@builtin("string.parent() -> string", '"/srv/in/a.csv".parent()', "/srv/in")
def parent(build: Builder, path: Value) -> pl.Expr:
    """The path without its last part. Null for `/` and for empty text."""
    whole = build.column(_trimmed(path.expr))
    above = build.column(_trimmed(whole.str.strip_suffix(_last_part(whole))))
    is_root = (above == "") & whole.str.starts_with("/")
    return pl.when(is_root).then(pl.lit("/")).when(whole != "").then(above)


@builtin("string.parent_name() -> string", '"/srv/in/a.csv".parent_name()', "in")
def parent_name(build: Builder, path: Value) -> pl.Expr:
    """The file name of the parent."""
    return file_name(build, Value(parent(build, path), STRING))


def _trimmed(path: pl.Expr) -> pl.Expr:
    """Without any `/` or `/.` at its end, so that the root is empty."""
    return path.str.replace(r"(?:/\.?)+$", "")


def _last_part(path: pl.Expr) -> pl.Expr:
    return path.str.split("/").list.last()


def _extension(name: pl.Expr) -> pl.Expr:
    return pl.when(name.str.slice(1).str.contains(".", literal=True)).then(name).str.split(".").list.last()
