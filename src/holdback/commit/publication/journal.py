"""The record from which a half-published set is rolled back.

While the journal exists the set is not published; removing it is the commit. It lies in one of the run's staging
folders, and each of the others points to it, so a later run that enters any of them restores the whole set.
"""

import json
import logging
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from holdback.commit.publication import disk
from holdback.errors import Fatal

VERSION = 1

_JOURNAL = ".journal"
_POINTER = ".journal-at"


class Move(msgspec.Struct, frozen=True):
    """One rename. `source` and `name` are relative to the folder of which `staging` is a part."""

    staging: str  # relative to the journal's own, so that the whole tree may be moved or mounted elsewhere
    source: str
    name: str
    backup: str | None  # within `staging`: keeps the file that had the name, if one did
    stamp: tuple[int, int]  # tells the moved file from one that someone has put there since


class _Header(msgspec.Struct):
    version: int


class _Content(_Header):
    moves: list[Move]


class Journal:
    def __init__(self, home: Path, moves: Sequence[Move] = ()) -> None:
        self._home = home
        self.moves = list(moves)

    @property
    def is_open(self) -> bool:
        return (self._home / _JOURNAL).exists()

    @property
    def stagings(self) -> list[Path]:
        return list(dict.fromkeys([self._home, *map(self._staging, self.moves)]))

    def add(self, staging: Path, source: Path, destination: Path) -> None:
        backup = f".{len(self.moves)}.old" if os.path.lexists(destination) else None
        if backup:
            with suppress(OSError):  # where there are no hard links, `_apply` moves the file aside instead
                (staging / backup).hardlink_to(destination)
        within = f"{staging.name}/{source.name}" if source.parent == staging else source.name
        self.moves.append(Move(os.path.relpath(staging, self._home), within, destination.name, backup, _stamp(source)))

    def commit(self, last_step: Callable[[], None]) -> None:
        """Make every move and then take the last step, or else put everything back."""
        try:
            self._open()
            self._apply()
            last_step()
            self._close()
        except BaseException:
            with disk.failing_to("publish, nor put the earlier files back, which the next run will do"):
                self.undo()
            raise
        try:
            disk.sync(self._home)
        except OSError as error:  # the set is in place, and whole either way
            logging.getLogger("holdback").warning("a power cut now could bring the earlier outputs back: %s", error)

    def _open(self) -> None:
        for staging in self.stagings[1:]:
            disk.write_synced(staging / _POINTER, os.fsencode(os.path.relpath(self._home, staging)))
        draft = self._home / f"{_JOURNAL}.new"
        # Unlike msgspec's encoder, this can spell file names that are not valid text.
        disk.write_synced(draft, json.dumps(msgspec.to_builtins(_Content(VERSION, self.moves))).encode())
        draft.replace(self._home / _JOURNAL)
        for staging in self.stagings:
            disk.sync(staging)
        self._sync_folders()

    def _apply(self) -> None:
        for move in self.moves:
            source, destination, backup = self._paths(move)
            with disk.failing_to(f"publish {destination}"):
                if backup and not backup.exists():
                    destination.replace(backup)
                source.replace(destination)
        self._sync_folders()

    def undo(self) -> None:
        """Safe to repeat from any point at which it, or `_apply`, was cut short."""
        for move in reversed(self.moves):
            source, destination, backup = self._paths(move)
            if not self._staging(move).is_dir():
                continue
            moved = not source.exists() and destination.exists() and _stamp(destination) == move.stamp
            was_visible = source.parent == destination.parent
            if moved and (was_visible or not backup):
                destination.replace(source)
            if backup and backup.exists() and (moved or not destination.exists()):
                backup.replace(destination)
        self._sync_folders()
        self._close()

    def _close(self) -> None:
        (self._home / _JOURNAL).unlink(missing_ok=True)

    def _sync_folders(self) -> None:
        for staging in self.stagings:
            if staging.is_dir():
                disk.sync(staging.parent)

    def _staging(self, move: Move) -> Path:
        return Path(os.path.normpath(self._home / move.staging))

    def _paths(self, move: Move) -> tuple[Path, Path, Path | None]:
        staging = self._staging(move)
        return staging.parent / move.source, staging.parent / move.name, staging / move.backup if move.backup else None


def roll_back(staging: Path) -> list[Path]:
    """Undo the unfinished publication that this staging folder was part of, if any, and list its staging folders.

    The caller has its turn in the folder. A run that is publishing keeps its turn, so any journal found is abandoned.
    """
    home = staging
    with suppress(FileNotFoundError, NotADirectoryError):
        home = Path(os.path.normpath(staging / os.fsdecode((staging / _POINTER).read_bytes())))
    try:
        descriptor = disk.lock(home / _JOURNAL)  # a run in another of the set's folders may have found it too
    except FileNotFoundError, NotADirectoryError:
        return []
    try:
        journal = Journal(home, _read(home / _JOURNAL))
        journal.undo()
        return journal.stagings
    finally:
        os.close(descriptor)


def _read(path: Path) -> list[Move]:
    with suppress(ValueError, msgspec.ValidationError):
        content = json.loads(path.read_bytes())
        if (version := msgspec.convert(content, _Header).version) != VERSION:
            message = f"{path} records an unfinished publication in format {version}, and this release reads {VERSION}"
            raise Fatal(message, remedy="run the release of Holdback that wrote it once more")
        moves = msgspec.convert(content, _Content).moves
        if all(_stays_in_its_folder(move, path.parent.name) for move in moves):
            return moves
    remedy = f"check the outputs beside it, whose earlier versions are the .old files, then remove {path.parent}"
    raise Fatal(f"{path} records an unfinished publication, and is damaged", remedy=remedy)


def _stays_in_its_folder(move: Move, staging_name: str) -> bool:
    names = (move.source.removeprefix(f"{staging_name}/"), move.name, move.backup or "")
    named_alike = move.staging == "." or Path(move.staging).name == staging_name
    return named_alike and not any("/" in name or name == ".." for name in names)


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns
