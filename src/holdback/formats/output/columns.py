"""Which columns a Sink writes, in which order and under which names."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from difflib import get_close_matches
from typing import Any

from holdback.config import written
from holdback.errors import Refused, did_you_mean
from holdback.formats.output.config import SinkFormat
from holdback.values import Columns

KEY_PREFIX = "$ck."


class Choice:
    """`sources` maps each output name to what it reads: an input column or, through `mapping`, an extra."""

    def __init__(
        self,
        config: SinkFormat,
        columns: Columns,
        emitted: Collection[str] | None,
        may_have_extras: bool,
        named: Mapping[str, str],
    ) -> None:
        """`named` has the output columns that other keys speak of, each with its key."""
        excluded = set(config.exclude or ())
        self.carries_extras = may_have_extras and config.include_unmapped
        mapped = {} if config.mapping is None else _read_mapping(config.mapping, config.path)
        for source in mapped.values():
            if source in excluded:
                raise _fault(f"reads `{source}`, which `exclude` removes", source, "take it out of one of the two")
            if source not in columns and not self.carries_extras:
                message = f"`mapping` reads `{source}`, which is not a column here"
                raise Refused(message, code="E365", at=source, remedy=did_you_mean(source, columns))

        spoken_for = excluded | set(mapped.values())
        following = [name for name in columns if name not in spoken_for]
        if not config.include_unmapped and mapped:
            following = []
        elif not config.include_unmapped and emitted:
            following = [name for name in following if name in emitted or name.startswith(KEY_PREFIX)]
        if clash := next((name for name in mapped if name in following), None):
            remedy = f"choose another name, or add `{clash}` to `exclude`"
            raise _fault(f"writes `{clash}`, and a column of that name follows the list", clash, remedy)

        self.sources = mapped | {name: name for name in following}
        self.mapped_extras = list(dict.fromkeys(source for source in mapped.values() if source not in columns))
        self._hiding = [name for name in mapped if name not in columns and name not in spoken_for]
        self._misspelt = {
            name: ("exclude", meant)
            for name in config.exclude or ()
            if name not in columns and (meant := _nearest(name, following))
        } | {
            name: (key, meant)
            for name, key in named.items()
            if name not in columns and name not in mapped and (meant := _nearest(name, self.sources))
        }
        self.unwritten_extras = sorted({*columns, *spoken_for, *mapped})

    @property
    def watched_extras(self) -> list[str]:
        """The names whose presence or absence among the extras deserves a warning."""
        return [*self.mapped_extras, *self._hiding, *self._misspelt] if self.carries_extras else []

    def warnings(self, seen: Collection[str]) -> Iterator[tuple[str, str]]:
        """Codes and messages, given the watched names that some row had."""
        for name in self.mapped_extras:
            if name not in seen:
                yield "W365", f"`mapping` reads `{name}`, which no row had, so it is null throughout"
        for name in self._hiding:
            if name in seen:
                yield "W366", f"`mapping` writes `{name}`, so the undeclared field of that name is not written"
        for name, (key, meant) in self._misspelt.items():
            if name not in seen:
                yield "", f"`{key}` names `{name}`, which is not a column, and `{meant}` is written. Is it misspelt?"


def _nearest(name: str, others: Iterable[str]) -> str | None:
    by_lower = {other.lower(): other for other in others}
    close = get_close_matches(name.lower(), by_lower, n=1, cutoff=0.75)
    return by_lower[close[0]] if close else None


def _read_mapping(mapping: Any, at: object) -> dict[str, str]:
    shape = "list the columns, each as `- name` or `- output_name: input_name`"
    if not isinstance(mapping, list):
        raise _fault("is not a list", mapping if hasattr(mapping, "place") else at, shape)
    if not mapping:
        raise _fault("is empty", at, f"remove it, or {shape}")
    mapped: dict[str, str] = {}
    for index in range(len(mapping)):
        name = source = item = written(mapping, index)
        if isinstance(item, dict) and len(item) == 1:
            (name,) = item
            source = written(item, name)
        if not (isinstance(name, str) and isinstance(source, str)):
            raise _fault("has an item that is not one name, or one pair", item if hasattr(item, "place") else at, shape)
        if name in mapped:
            raise _fault(f"writes `{name}` twice", name, "give each output column a name of its own")
        mapped[name] = source
    return mapped


def _fault(what: str, at: object, remedy: str) -> Refused:
    return Refused(f"`mapping` {what}", code="E364", at=at, remedy=remedy)
