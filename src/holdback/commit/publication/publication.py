"""The life of a run's outputs: claimed, staged, and then published together or not at all."""

import logging
import os
from collections.abc import Callable, Collection, Iterable
from contextlib import ExitStack, suppress
from pathlib import Path
from threading import Lock
from typing import BinaryIO, Self, cast

from msgspec.structs import replace

from holdback.commit.publication import destinations, disk, remote
from holdback.commit.publication.destinations import PREVIOUS, SIDECAR, Taken, as_written, is_remote, real_path
from holdback.commit.publication.interrupts import uninterrupted
from holdback.commit.publication.journal import Journal
from holdback.commit.publication.outbox import Outbox
from holdback.commit.publication.staged_file import StagedFile
from holdback.commit.publication.staging import Staging
from holdback.errors import Fatal
from holdback.formats.input.files import shown
from holdback.formats.output import Target

type Sidecar = Callable[[Target, str], bytes]


class Publication:
    """Leaving the `with` block removes whatever was staged and not published, and any folder made only for that."""

    def __init__(
        self, execution_id: str, *, force: bool = False, protected: Iterable[str | os.PathLike[str]] = ()
    ) -> None:
        """`force` turns `if_exists: error` into `overwrite`. `protected` are the run's input files."""
        self._execution_id = execution_id
        self._force = force
        self._taken = Taken(protected)
        self._claimed: set[tuple[str, str]] = set()
        self._stagings: dict[Path, Staging] = {}
        self._files: list[tuple[Target, StagedFile]] = []
        self._retiring: list[Target] = []
        self._uploads = remote.Uploads(execution_id)
        self._waiting: dict[StagedFile, str] = {}  # the URLs of what workers have uploaded
        self._uploading: list[Target] = []
        self._journal: Journal | None = None
        self._guard = Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        uninterrupted(self._clean_up)

    def claim(self, targets: Iterable[Target]) -> None:
        """Before any row is read: refuse what cannot be published, and recover from earlier runs."""
        targets = [self._forced(target) for target in targets]
        for target in targets:
            self._taken.add(target)
            self._claimed.add((target.sink, target.path))
        # Runs that number their outputs are meant to overlap. They still publish one at a time.
        exclusive = all(target.if_exists != "unique_suffix" for target in targets)
        folders: dict[Path, list[str]] = {}
        for target in targets:
            if not is_remote(target.path) and target.if_exists == "overwrite":
                destinations.check_replaceable(target.path)  # before anything is put beside, say, /dev/null
            folders.setdefault(_folder_for(target.path), []).append(target.path)
        for _, paths in sorted(folders.items()):  # in one order, so that of two rivals one goes ahead
            names = [shown(path) if is_remote(path) else real_path(path).name for path in paths]
            self._enter(paths[0], names if exclusive else ())
        for target in targets:
            if is_remote(target.path):
                for execution_id in self._staging_for(target).cleared:
                    remote.clear(target, execution_id)
            _check(target)

    def create(self, target: Target) -> BinaryIO:
        """A file to write the target's content to. The target need not have been claimed."""
        target = self._forced(target)
        with self._guard:
            staging = self._staging_for(target)
            if (target.sink, target.path) in self._claimed:
                self._claimed.remove((target.sink, target.path))
            else:
                self._taken.add(target)
                _check(target)
            file = StagedFile(staging.new_file(), shown(target.path))
            self._files.append((target, file))
        return cast(BinaryIO, file)

    def outbox(self, targets: list[Target]) -> Outbox:
        """For a task that writes one Sink's files, of which these are known."""
        if targets and is_remote(targets[0].path):
            self._uploading += targets
            return Outbox(self._execution_id, None)
        return Outbox(self._execution_id, self._staging_for(targets[0]).path if targets else None)

    def adopt(self, target: Target, place: str) -> None:
        """Stage a file that has been left in an outbox."""
        from shutil import move

        self.create(target).close()
        file = self._files[-1][1]
        if is_remote(target.path):
            self._waiting[file] = place
        else:
            with disk.failing_to(f"write {target.path}"):
                move(place, file.path)

    def retire(self, target: Target) -> None:
        """If an earlier run left this file, move it to `<name>.previous` as part of the set."""
        self._staging_for(target)
        self._retiring.append(target)

    def retire_series(self, pieces: Iterable[Target]) -> None:
        """Retire the pieces of an earlier, longer run. A file past the first gap, or one this run uses, is not one."""
        for piece in map(self._forced, pieces):
            is_free = piece.path not in self._taken or (piece.sink, piece.path) in self._claimed
            if piece.if_exists != "overwrite" or not is_free or not _is_file(piece):
                return
            self.retire(piece)
            self.retire(replace(piece, path=piece.path + SIDECAR))

    def publish(self, sidecar: Sidecar) -> dict[str, str]:
        """Put every file in its place, and give each target's final path. An interrupt is raised only afterwards.

        `sidecar` gives the content of the `.meta.json` file for a target and its final path.
        """
        final: dict[str, str] = {}
        uninterrupted(lambda: self._publish(sidecar, final))
        return final

    def _publish(self, sidecar: Sidecar, final: dict[str, str]) -> None:
        local = [(target, file) for target, file in self._files if not is_remote(target.path)]
        for _, file in local:
            file.sync()
        self._upload(sidecar, final)
        retiring = [target for target in self._retiring if not is_remote(target.path)]
        folders = sorted({staging.folder for staging in self._stagings.values()} - {_remote_folder()})
        with disk.failing_to(f"publish in {', '.join(map(str, folders[:3]))}"), ExitStack() as turns:
            for folder in folders:
                turns.enter_context(disk.turn_in(folder))
                self._stagings[folder].tidy()  # a run may have been killed while this one worked
                for made in self._stagings[folder].made:
                    disk.sync(made.parent)
            moves = []
            for target, file in local:
                final[target.path] = path = self._free_name(target)
                moves.append((file.path, real_path(path)))
                if target.write_meta:
                    meta = self._stage_sidecar(target, path, sidecar)
                    meta.sync()
                    moves.append((meta.path, Path(f"{real_path(path)}{SIDECAR}")))
            for target in retiring:
                if (stale := real_path(target.path)).is_file():
                    self._taken.add_path(f"{stale}{PREVIOUS}", target)
                    moves.append((stale, Path(f"{stale}{PREVIOUS}")))
            self._commit(moves)

    def _upload(self, sidecar: Sidecar, final: dict[str, str]) -> None:
        for target, file in [(target, file) for target, file in self._files if is_remote(target.path)]:
            file.close()
            url = self._uploads.send(file.path, target, self._taken, self._waiting.get(file, ""))
            final[target.path] = shown(url)
            if target.write_meta:
                meta = self._stage_sidecar(target, url, sidecar)
                self._uploads.send(meta.path, replace(target, path=url + SIDECAR, if_exists="overwrite"), self._taken)
        for target in self._retiring:
            if is_remote(target.path) and remote.exists(target):
                self._taken.add_path(target.path + PREVIOUS, target)
                self._uploads.retire(target)

    def _free_name(self, target: Target) -> str:
        if target.if_exists != "unique_suffix":
            _check(target)  # again, since the run may have been long
            return target.path
        free = (path for path in destinations.candidates(target) if not os.path.lexists(as_written(path)))
        path = next(path for path in free if path == target.path or path not in self._taken)
        if path != target.path:
            self._taken.add_path(path, target)
        return path

    def _stage_sidecar(self, target: Target, path: str, sidecar: Sidecar) -> StagedFile:
        if target.if_exists == "unique_suffix":
            self._taken.add_path(path + SIDECAR, target)
        with StagedFile(self._staging_for(target).new_file(), shown(path + SIDECAR)) as file:
            file.write(sidecar(target, shown(path)))
        return file

    def _commit(self, moves: list[tuple[Path, Path]]) -> None:
        if not moves:
            self._uploads.finish()
            return
        self._journal = journal = Journal(self._stagings[moves[0][1].parent].path)
        for source, destination in moves:
            destinations.check_replaceable(str(destination))
            journal.add(self._stagings[destination.parent].path, source, destination)
        try:
            journal.open()
            journal.apply()
            self._uploads.finish()
            journal.close()
        except BaseException:
            with disk.failing_to("publish, nor put the earlier files back, which the next run will do"):
                journal.undo()
                journal.close()
            raise
        try:
            journal.sync()
        except OSError as error:  # the set is in place, and whole either way
            logging.getLogger("holdback").warning("a power cut now could bring the earlier outputs back: %s", error)

    def _forced(self, target: Target) -> Target:
        return replace(target, if_exists="overwrite") if self._force and target.if_exists == "error" else target

    def _enter(self, path: str, claims: Collection[str] = ()) -> Staging:
        folder = _folder_for(path)
        with disk.failing_to(f"stage {shown(path)} in {folder}" if is_remote(path) else f"write {path}"):
            if folder not in self._stagings:
                disk.allow_open_files(2 * len(self._stagings))
                staging = Staging(folder, self._execution_id, private=is_remote(path))
                if staging.path.exists():
                    staging = next((other for other in self._stagings.values() if other.serves(folder)), staging)
                self._stagings[folder] = staging
            self._stagings[folder].enter(claims)
            if is_remote(path) and folder.lstat().st_uid != os.getuid():
                raise Fatal(f"{folder} belongs to another user", remedy="set TMPDIR to a folder of your own")
        return self._stagings[folder]

    def _staging_for(self, target: Target) -> Staging:
        return self._stagings.get(_folder_for(target.path)) or self._enter(target.path)

    def _clean_up(self) -> None:
        for _, file in self._files:
            file.discard()
        self._uploads.take_back()
        for target in self._uploading:
            remote.clear(target, self._execution_id)
        for staging in self._stagings.values():
            staging.leave(keep=self._journal is not None and self._journal.is_open)
        for folder in sorted((folder for staging in self._stagings.values() for folder in staging.made), reverse=True):
            with suppress(OSError):  # it is not empty
                folder.rmdir()


def _check(target: Target) -> None:
    if is_remote(target.path):
        if remote.exists(target) and target.if_exists == "error":  # asked in any case, to learn early of a bad URL
            raise destinations.exists_refusal(target)
    elif target.if_exists == "error" and os.path.lexists(as_written(target.path)):
        raise destinations.exists_refusal(target)
    elif target.if_exists == "overwrite":
        destinations.check_replaceable(target.path)


def _is_file(target: Target) -> bool:
    return remote.exists(target) if is_remote(target.path) else real_path(target.path).is_file()


def _folder_for(path: str) -> Path:
    return _remote_folder() if is_remote(path) else real_path(path).parent


def _remote_folder() -> Path:
    """Where files wait for their upload."""
    return Path(os.environ.get("TMPDIR") or "/tmp").resolve() / f"holdback-uploads-{os.getuid()}"
