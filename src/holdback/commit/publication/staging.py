"""A run's hidden folder inside each folder that it writes to, and the clearing of those that dead runs left."""

import os
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from holdback.commit.publication import disk
from holdback.commit.publication.journal import roll_back
from holdback.errors import Refused

PREFIX = ".holdback-run-"

_CLAIMS = ".claims"  # the names or URLs that the run will replace; it holds this file's lock for as long as it lives
_ATTEMPTS = 5


class Staging:
    def __init__(self, folder: Path, execution_id: str, *, private: bool = False) -> None:
        self.folder = folder
        self.path = folder / (PREFIX + execution_id)
        self.made: list[Path] = []  # the folders that were missing, outermost first
        self.cleared: list[str] = []  # the execution ids of the dead runs found here
        self._mode = 0o700 if private else 0o777
        self._claims: int | None = None
        self._files = 0

    def enter(self, claims: Collection[str] = ()) -> None:
        """Put the folder in order after earlier runs, and refuse if a living one is to replace any of these names."""
        for attempts_left in reversed(range(_ATTEMPTS)):
            try:
                self._make_folder()
                with disk.turn_in(self.folder):
                    self._claim(claims)
                return
            except FileNotFoundError:  # a run that ended just now has removed the empty folder that it made
                if not attempts_left:
                    raise

    def serves(self, folder: Path) -> bool:
        """One folder has several paths where it is mounted twice, or where letter case does not count."""
        try:
            return folder.samefile(self.folder)
        except OSError:
            return False

    def new_file(self) -> Path:
        self._files += 1
        return self.path / f".{self._files}.new"

    def tidy(self) -> dict[str, str]:
        """Clear up after dead runs, and give each name that a living one claims, with its id. Needs the turn."""
        claimed: dict[str, str] = {}
        for other in [self.folder / name for name in os.listdir(self.folder) if name.startswith(PREFIX)]:  # noqa: PTH208
            if other == self.path or not os.access(other, os.R_OK | os.X_OK):
                continue
            with disk.failing_to(f"roll back the unfinished publication in {other}"):
                for abandoned in roll_back(other):
                    _remove(abandoned)
                    disk.clear_turn(abandoned.parent)
            execution_id = other.name.removeprefix(PREFIX)
            try:
                with suppress(FileNotFoundError, NotADirectoryError):
                    os.close(disk.lock(other / _CLAIMS, wait=False))
            except BlockingIOError:
                with suppress(FileNotFoundError):
                    claimed |= dict.fromkeys(os.fsdecode((other / _CLAIMS).read_bytes()).split("\0"), execution_id)
            except PermissionError:
                pass  # another user's, and so not ours to clear
            else:
                self.cleared.append(execution_id)
                _remove(other)
        return claimed

    def leave(self, *, keep: bool = False) -> None:
        if not keep:
            _remove(self.path)
        if self._claims is not None:
            os.close(self._claims)
            self._claims = None

    def _make_folder(self) -> None:
        for folder in reversed([self.folder, *self.folder.parents]):
            if not folder.is_dir():
                folder.mkdir(self._mode, exist_ok=True)
                self.made.append(folder)

    def _claim(self, names: Collection[str]) -> None:
        claimed = self.tidy()
        for name in names:
            if name in claimed:
                output = name if "/" in name else self.folder / name
                message = f"another run is writing {output} (execution {claimed[name]})"
                raise Refused(message, remedy="wait until it has ended, or stop it, then run again")
        if self._claims is None:
            self.path.mkdir(self._mode, exist_ok=True)
            self._claims = disk.lock(self.path / _CLAIMS, create=True)
        disk.write_all(self._claims, b"".join(os.fsencode(name) + b"\0" for name in names))


def _remove(staging: Path) -> None:
    """As far as it can be: whatever stays does no harm, and the next run tries again."""
    from shutil import rmtree

    rmtree(staging, ignore_errors=True)
