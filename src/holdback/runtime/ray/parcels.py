"""Tasks and their results on the way between processes. Ray must see each object that they refer to."""

import io
import pickle
import uuid
from collections import OrderedDict
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import cloudpickle  # type: ignore[import-untyped]
import ray
from msgspec.structs import astuple

from holdback.runtime.ray.objects import Handle, Kept, Ref, Stored, fetcher

_CARRIED_BYTES = 16 * 1024  # a shared value of this size is sent with each task, and a larger one is stored
_SHARED_VALUES = 8  # that a worker remembers


class Parcel(NamedTuple):
    data: bytes
    refs: list[Ref]
    size: int  # of the blocks that it refers to


class Shared:
    """Stands in for a value that each worker makes once, for all the tasks that refer to it."""

    def __init__(self, make: Callable[[], Any]) -> None:
        self.make = make
        self.key = uuid.uuid4().hex

    @cached_property
    def parcel(self) -> Parcel:
        return pack(self.make)

    @cached_property
    def data(self) -> bytes | Ref:
        return self.parcel.data if len(self.parcel.data) <= _CARRIED_BYTES else ray.put(self.parcel.data)


class _Packer(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.refs: dict[Ref, int] = {}
        self.size = 0

    def persistent_id(self, value: object) -> tuple[Any, ...] | None:
        if type(value) is Stored:
            self.size += value.place.size
            return "stored", self._number(value.ref), *astuple(value.place)
        if type(value) is Kept:
            return "stored", value.bundle, *astuple(value)
        if type(value) is Shared:
            self.size += value.parcel.size
            data = value.data if isinstance(value.data, bytes) else self._number(value.data)
            return "shared", value.key, data, [self._number(ref) for ref in value.parcel.refs]
        return None

    def _number(self, ref: Ref) -> int:
        return self.refs.setdefault(ref, len(self.refs))


class _Unpacker(pickle.Unpickler):
    def __init__(self, data: bytes, refs: Sequence[Handle]) -> None:
        super().__init__(io.BytesIO(data))
        self.refs = refs

    def persistent_load(self, key: tuple[Any, ...]) -> Any:
        if key[0] == "stored":
            return Stored(self.refs[key[1]], Kept(*key[2:]))
        _, name, data, numbers = key
        if name not in _shared:
            data = data if isinstance(data, bytes) else fetcher.get()(self.refs[data])
            _shared[name] = unpack(data, [self.refs[number] for number in numbers])()
        _shared.move_to_end(name)
        if len(_shared) > _SHARED_VALUES:
            _shared.popitem(last=False)
        return _shared[name]


_shared: OrderedDict[str, Any] = OrderedDict()


def pack(value: object) -> Parcel:
    packer = _Packer(file := io.BytesIO())
    packer.dump(value)
    return Parcel(file.getvalue(), list(packer.refs), packer.size)


def unpack(data: bytes, refs: Sequence[Handle]) -> Any:
    """For a task's result, `refs` are the bundles that it yielded."""
    return _Unpacker(data, refs).load()
