"""The table of methods."""

import re
from collections.abc import Callable
from functools import cache
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules

import polars as pl
from msgspec import Struct

from holdback.cxl.lowering.value import Value
from holdback.values import DATE, DATES, INT, NUMBERS, STRING, Kind, Type

type Lower = Callable[..., pl.Expr | Value]

_PRESENT = tuple(kind for kind in Kind if kind not in (Kind.NULL, Kind.ANY))  # the kinds that a value can have

# The words for types in a signature: the kinds that suit each, and the type as which an argument is passed on.
_WORDS: dict[str, tuple[tuple[Kind, ...], Type | None]] = {
    **{kind: ((kind,), Type(kind)) for kind in _PRESENT},
    "int": (NUMBERS, INT),
    "number": (NUMBERS, None),
    "moment": (DATES, DATE),
    "regex": ((Kind.STRING,), STRING),
    "text": ((Kind.STRING,), None),
    "value": (_PRESENT, None),
    "any": ((), None),
    "closure": ((), None),
}
# The words for results. With None the type is the receiver's, unless the method gives a Value of another.
_RESULTS: dict[str, Type | None] = {kind: Type(kind) for kind in Kind} | dict.fromkeys(["same", "number", "moment"])
_entries: list[Builtin] = []


class Parameter(Struct, frozen=True):
    name: str
    takes: str
    kinds: tuple[Kind, ...]  # that suit it; empty for all
    passed_as: Type | None  # None: as it is
    optional: bool
    repeats: bool


class Builtin(Struct, frozen=True):
    """`lower` is given a Builder, the receiver and the arguments. It gives the value, and calls `fail` if it can fail.

    The receiver comes as one of its kinds, whatever an Any held; only an `any` receiver comes as it is, even if null.
    Each argument comes as its parameter's type, null if it was left out.
    """

    signature: str
    doc: str
    example: str
    gives: str  # the example's result, as text
    lower: Lower
    name: str
    receivers: tuple[Kind, ...]  # empty for `any`
    parameters: tuple[Parameter, ...]
    result: Type | None  # None: it depends on the receiver

    @property
    def topic(self) -> str:
        return self.lower.__module__.rpartition(".")[2]

    @property
    def takes_closure(self) -> bool:
        return any(parameter.takes == "closure" for parameter in self.parameters)


def builtin[F: Lower](signature: str, example: str, gives: str, *, doc: str = "") -> Callable[[F], F]:
    """Adds a method, with a signature such as `string.left(n: int) -> string`.

    The manual shows the function's docstring, or `doc` where one function is behind several methods.
    """
    receiver, name, listed, result = re.split(r"\.(?=\w)|\(|\) -> ", signature)
    receivers = tuple(kind for word in receiver.split("|") for kind in _WORDS[word][0])
    found = re.findall(r"(\w+)(\??): (\w+)(…?)", listed)
    parameters = tuple(
        Parameter(name, word, *_WORDS[word], bool(optional), bool(more)) for name, optional, word, more in found
    )

    def add(lower: F) -> F:
        about = doc or lower.__doc__ or ""
        _entries.append(Builtin(signature, about, example, gives, lower, name, receivers, parameters, _RESULTS[result]))
        return lower

    return add


@cache
def builtins() -> tuple[Builtin, ...]:
    """Those of every module in this folder, by topic."""
    for module in iter_modules([Path(__file__).parent]):
        import_module(f"{__package__}.{module.name}")
    return tuple(sorted(_entries, key=lambda entry: entry.topic))
