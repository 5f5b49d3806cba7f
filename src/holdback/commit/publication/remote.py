"""Publishing to a store that fsspec reaches.

A store cannot rename several objects at once. So all are uploaded under hidden names first, which is the slow part and
the likely one to fail, and only then does each take its place.
"""

import posixpath
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from holdback.commit.publication.destinations import PREVIOUS, Taken, candidates, exists_refusal
from holdback.commit.publication.staging import PREFIX
from holdback.errors import Error, Fatal
from holdback.formats import Target
from holdback.formats.input.files import file_system, shown


def exists(target: Target) -> bool:
    with _store(target, target.path) as (store, key):
        return bool(store.exists(key))


def clear(target: Target, execution_id: str) -> None:
    """Remove what a dead run had uploaded beside this target."""
    with suppress(Fatal), _store(target, target.path) as (store, key):
        for left in store.ls(posixpath.dirname(key), detail=False):
            if posixpath.basename(left).startswith(f"{PREFIX}{execution_id}."):
                store.rm_file(left)


def upload_hidden(file: Path, target: Target, execution_id: str) -> str:
    """Give the URL, beside the target's, where it waits."""
    hidden = posixpath.join(posixpath.dirname(target.path), f"{PREFIX}{execution_id}.{uuid.uuid4().hex}")
    with _store(target, hidden) as (store, key):
        _put(store, file, key)
    return hidden


class Uploads:
    def __init__(self, execution_id: str) -> None:
        self._execution_id = execution_id
        self._uploaded: list[tuple[Target, str]] = []  # what this run has put there, and can take back
        self._moves: list[tuple[Target, str, str]] = []
        self.by_workers: list[Target] = []  # beside which tasks may have left uploads

    def send(self, file: Path, target: Target, taken: Taken, waiting: str = "") -> str:
        """Upload a file, and give the URL that it will have. If a worker's upload is `waiting`, the file is empty."""
        if target.if_exists == "overwrite" and waiting:
            self._moves.append((target, waiting, target.path))
            return target.path
        if target.if_exists == "overwrite":
            hidden = posixpath.join(posixpath.dirname(target.path), f"{PREFIX}{self._execution_id}.{len(self._moves)}")
            self._uploaded.append((target, hidden))
            with _store(target, hidden) as (store, key):
                _put(store, file, key)
            self._moves.append((target, hidden, target.path))
            return target.path
        for url in candidates(target):
            # It replaces nothing, so it goes straight to its name, and the store decides between concurrent runs.
            with _store(target, url) as (store, key), suppress(FileExistsError):
                if (url == target.path or url not in taken) and not store.exists(key):
                    _put(store, file, key, mode="create")
                    self._uploaded.append((target, url))
                    self._moves += [(target, waiting, url)] if waiting else []
                    return url
        raise exists_refusal(target)

    def retire(self, target: Target) -> None:
        self._moves.append((target, target.path, target.path + PREVIOUS))

    def finish(self) -> None:
        for done, (target, source, destination) in enumerate(self._moves):
            try:
                with _store(target, source) as (store, key):
                    _move(store, key, file_system(destination, target.storage_options or {})[1])
            except Fatal as error:
                replaced = ", ".join(shown(url) for *_, url in self._moves[:done])
                message = error.message + (replaced and f". These already hold this run's rows: {replaced}")
                raise Fatal(message, remedy=error.remedy) from None
        self._uploaded.clear()

    def take_back(self) -> None:
        while self._uploaded:
            with suppress(Error), _store(*self._uploaded.pop()) as (store, key):
                store.rm_file(key)
        for target in self.by_workers:
            clear(target, self._execution_id)


def _put(store: Any, file: Path, key: str, **options: str) -> None:
    if not store.async_impl:  # those are the object stores, which have no folders, and would make a bucket instead
        store.makedirs(posixpath.dirname(key), exist_ok=True)
    store.put_file(str(file), key, **options)


def _move(store: Any, source: str, destination: str) -> None:
    if store.async_impl:  # their `mv` does the same, but takes `[` and `*` in a name for a pattern
        store.cp_file(source, destination)
        store.rm_file(source)
    else:
        store.mv(source, destination)


@contextmanager
def _store(target: Target, url: str) -> Iterator[tuple[Any, str]]:
    try:
        yield file_system(url, target.storage_options or {})
    except Error:
        raise
    except Exception as error:  # each store has exceptions of its own, whose text may quote its options
        remedy = "check that the bucket or folder exists, the network, and `storage_options`; then run again"
        raise Fatal(f"cannot publish {shown(target.path)}: {type(error).__name__}", remedy=remedy) from None
