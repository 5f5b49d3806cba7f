"""All the folders that one run writes to, each with its staging."""

import os
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from holdback.commit.publication import disk
from holdback.commit.publication.destinations import is_remote, real_path
from holdback.commit.publication.staging import Staging
from holdback.errors import Fatal
from holdback.formats.input.files import shown


class Folders:
    def __init__(self, execution_id: str) -> None:
        self._execution_id = execution_id
        self.stagings: dict[Path, Staging] = {}

    def claim(self, paths: Collection[str], *, exclusive: bool) -> None:
        by_folder: dict[Path, list[str]] = {}
        for path in paths:
            by_folder.setdefault(_folder_for(path), []).append(path)
        for _, own in sorted(by_folder.items()):  # in one order, so that of two rivals one goes ahead
            names = [shown(path) if is_remote(path) else real_path(path).name for path in own]
            self._enter(own[0], names if exclusive else ())

    def staging_for(self, path: str) -> Staging:
        return self.stagings.get(_folder_for(path)) or self._enter(path)

    @contextmanager
    def turns(self) -> Iterator[None]:
        """Inside, no other run enters these folders or publishes in them."""
        folders = sorted({staging.folder for staging in self.stagings.values()} - {_uploads_folder()})
        with disk.failing_to(f"publish in {', '.join(map(str, folders[:3]))}"), ExitStack() as turns:
            for folder in folders:
                turns.enter_context(disk.turn_in(folder))
                self.stagings[folder].tidy()  # a run may have been killed while this one worked
                for made in self.stagings[folder].made:
                    disk.sync(made.parent)
            yield

    def leave(self, *, keep: bool) -> None:
        """With `keep`, the stagings stay for the next run to roll back."""
        for staging in self.stagings.values():
            staging.leave(keep=keep)
        for folder in sorted((folder for staging in self.stagings.values() for folder in staging.made), reverse=True):
            with suppress(OSError):  # it is not empty
                folder.rmdir()

    def _enter(self, path: str, claims: Collection[str] = ()) -> Staging:
        folder = _folder_for(path)
        with disk.failing_to(f"stage {shown(path)} in {folder}" if is_remote(path) else f"write {path}"):
            if folder not in self.stagings:
                disk.allow_open_files(2 * len(self.stagings))
                staging = Staging(folder, self._execution_id, private=is_remote(path))
                if staging.path.exists():
                    staging = next((other for other in self.stagings.values() if other.serves(folder)), staging)
                self.stagings[folder] = staging
            self.stagings[folder].enter(claims)
            if is_remote(path) and folder.lstat().st_uid != os.getuid():
                raise Fatal(f"{folder} belongs to another user", remedy="set TMPDIR to a folder of your own")
        return self.stagings[folder]


def _folder_for(path: str) -> Path:
    return _uploads_folder() if is_remote(path) else real_path(path).parent


def _uploads_folder() -> Path:
    return Path(os.environ.get("TMPDIR") or "/tmp").resolve() / f"holdback-uploads-{os.getuid()}"
