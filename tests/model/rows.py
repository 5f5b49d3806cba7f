"""What the model passes around. Every row has the same columns, so that any node can follow any other."""

from dataclasses import dataclass, field
from typing import NamedTuple

COLUMNS = ("id", "k", "d", "v", "t")


class Origin(NamedTuple):
    """A line (Source, row number) or a total (Aggregate, group values)."""

    node: str
    identity: object
    is_total: bool = False


class Key(NamedTuple):
    """A group in each of `scopes`: Sources, or the correlation group that they share."""

    scopes: frozenset
    value: object  # a tuple; for an empty key, the line's origin, which makes a group of one

    @property
    def is_empty(self):
        return isinstance(self.value, Origin)


@dataclass(frozen=True)
class Row:
    id: str | None
    k: str | None
    d: str | None
    v: int | None
    t: int | None  # minutes
    origin: Origin
    number: int
    keys: tuple[Key, ...] = ()

    @property
    def values(self):
        return self.id, self.k, self.d, self.v

    @property
    def has_empty_key(self):
        return bool(self.keys) and self.keys[0].is_empty

    def key(self, columns):
        return tuple(getattr(self, column) for column in columns)


@dataclass(frozen=True)
class Failure:
    row: Row
    stage: str
    category: str = "type_coercion_failure"
    is_trigger: bool = True
    build_row: Row | None = None
    node: object = field(default=None, compare=False)


class Trap(NamedTuple):
    """An expression that divides by zero for some values."""

    modulus: int
    remainder: int

    def cxl(self, value="v"):
        return f"1 / (({value}) % {self.modulus} - {self.remainder})"

    def spares(self, value="v"):
        return f"({value}) % {self.modulus} != {self.remainder}"

    def __call__(self, value):
        return value is not None and value % self.modulus == self.remainder


def grouped(rows, key):
    """In order of first arrival."""
    groups = {}
    for row in rows:
        groups.setdefault(key(row), []).append(row)
    return groups


def plus(left, right):
    return None if left is None or right is None else left + right
