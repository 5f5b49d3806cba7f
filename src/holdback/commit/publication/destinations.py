"""Where each target really lies, and whether it may be written."""

import os
import sys
from collections.abc import Hashable, Iterable, Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path

from holdback.commit.publication.disk import failing_to
from holdback.errors import Fatal, Refused
from holdback.formats import Target
from holdback.formats.input.files import is_url, shown
from holdback.formats.output.paths import stem_and_extension

SIDECAR = ".meta.json"
PREVIOUS = ".previous"


def is_remote(path: str) -> bool:
    return is_url(path) and not path.startswith("file://")


def as_written(path: str) -> Path:
    return Path(path.removeprefix("file://"))


def real_path(path: str) -> Path:
    """An output that is a link is written through it, so that the link stays."""
    return Path(os.path.realpath(as_written(path)))


def candidates(target: Target) -> Iterator[str]:
    """The names that a target may take, in order of preference."""
    yield target.path
    if target.if_exists == "unique_suffix":
        extension = stem_and_extension(target.path)[1]
        for number in count(1):
            yield f"{target.path.removesuffix(extension)}-{number:0{target.unique_suffix_width}}{extension}"


def exists_refusal(target: Target) -> Refused:
    remedy = "move it away, change `if_exists`, or run with --force"
    return Refused(f"{shown(target.path)} already exists, and `if_exists` is `error`", at=target.at, remedy=remedy)


def check_replaceable(path: str) -> None:
    """A rename would put a plain file in the place of a pipe or a device."""
    with failing_to(f"write {path}"), suppress(FileNotFoundError):
        real_path(path).stat()
        if not real_path(path).is_file():
            raise Fatal(f"cannot write {path}: it exists, and is not a regular file", remedy="choose another path")


def check_targets(targets: Iterable[Target], protected: Iterable[str | os.PathLike[str]] = ()) -> None:
    """Refuse two outputs on one file, or one on an input. This writes nothing, so a dry run may ask."""
    taken = Taken(protected)
    for target in targets:
        taken.add(target)


class Taken:
    """The files that a run reads or writes, under every identity that they have."""

    def __init__(self, inputs: Iterable[str | os.PathLike[str]]) -> None:
        self._users: dict[Hashable, str] = {}
        for path in [os.fspath(path) for path in inputs]:
            self._users |= dict.fromkeys(_identities(path), f"the input {shown(path)}")

    def __contains__(self, path: str) -> bool:
        return any(identity in self._users for identity in _identities(path))

    def add(self, target: Target) -> None:
        self.add_path(target.path, target)
        if target.write_meta and target.if_exists != "unique_suffix":
            self.add_path(target.path + SIDECAR, target)

    def add_path(self, path: str, target: Target) -> None:
        user = f"the output {shown(path)}" + (f" of `{target.sink}`" if target.sink else "")
        identities = _identities(path)
        for identity in identities:
            if other := self._users.get(identity):
                message = f"{user} is the same file as {other}"
                raise Refused(message, code="E322", at=target.at, remedy="give each output a path of its own")
        self._users |= dict.fromkeys(identities, user)


def _identities(path: str) -> list[Hashable]:
    if is_remote(path):
        return [shown(path)]
    real = real_path(path)
    name = real.name.casefold() if sys.platform == "darwin" else real.name
    identities: list[Hashable] = [(real.parent, name)]
    with suppress(OSError):  # one folder may be mounted twice, and one file may have several hard links
        folder = real.parent.stat()
        identities.append((folder.st_dev, folder.st_ino, name))
        file = real.stat()
        identities.append((file.st_dev, file.st_ino))
    return identities
