"""Every call that changes the disk fails in turn, or is the last that its process makes."""

import errno
import os
import shutil
from contextlib import suppress
from itertools import count
from pathlib import Path
from uuid import uuid7

import pytest

from holdback.errors import Fatal
from tests.commit.publication.runs import (
    CHANGES,
    before_each_change,
    failing,
    files,
    fresh_folders,
    litter,
    named,
    publish,
    staged,
    was_killed,
)

# Files that are replaced, new, in a new folder and numbered, with a sidecar, and dead letters to be moved aside.
TARGETS = [
    *named("a/out.csv", write_meta=True),
    *named("b/out.csv", "b/new/out.csv"),
    *named("a/log.csv", if_exists="unique_suffix"),
]
OLD = dict.fromkeys(["a/out.csv", "a/out.csv.meta.json", "a/log.csv", "b/out.csv", "b/dlq.csv"], "old")
OLD |= {"b/dlq.csv.previous": "older"}
NEW = dict.fromkeys(["a/out.csv", "a/log-1.csv", "b/out.csv", "b/new/out.csv"], "new")
NEW |= {"a/out.csv.meta.json": "new a/out.csv", "a/log.csv": "old", "b/dlq.csv.previous": "old"}


def lay_out_old():
    for path, content in OLD.items():
        Path(path).parent.mkdir(exist_ok=True)
        Path(path).write_text(content)


def run(name="new"):
    publish(name, TARGETS, named("b/dlq.csv"))


def start_a_run(targets=TARGETS):
    with staged(str(uuid7()), targets):
        pass


def assert_whole():
    for path, content in files().items():
        assert content in (OLD.get(path), NEW.get(path))


def assert_the_next_run_recovers():
    start_a_run()
    assert files() in (OLD, NEW)
    assert not litter()
    run("next")
    assert [files()[target.path] for target in TARGETS[:3]] == ["next"] * 3


@pytest.fixture(autouse=True)
def no_waiting_for_the_disk(monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: None)


@pytest.fixture(params=["hard links", "no hard links"])
def swept(request, monkeypatch):
    """The calls to try on each kind of file system. Without hard links, only the renames are different."""

    def refuse(*_, **__):
        raise OSError(errno.EPERM, "no links here")

    if request.param == "no hard links":
        monkeypatch.setattr(os, "link", refuse)
        return ["replace"]
    return CHANGES


@pytest.mark.parametrize("lasting", [False, True], ids=["once", "from then on"])
def test_a_failure_at_any_call_leaves_the_files_of_one_run(tmp_path, swept, lasting):
    for at in fresh_folders(tmp_path):
        lay_out_old()
        expected = OLD
        with before_each_change(failing(at, None if lasting else at), swept) as calls:
            try:
                run()
                expected = NEW
            except Fatal as error:
                assert "No space left" in error.message and "make room" in error.remedy
        assert_whole()
        if expected is NEW or not lasting:
            assert files() == expected
        start_a_run()
        assert files() == expected
        assert_the_next_run_recovers()
        if len(calls) < at:
            break
    assert set(calls) == set(swept)


def test_a_kill_at_any_call_leaves_the_files_of_one_run_once_the_next_has_started(tmp_path, swept):
    mixed = 0
    for at in fresh_folders(tmp_path):
        lay_out_old()
        if not was_killed(run, at, set(swept) - {"open"}):
            break
        assert_whole()
        mixed += files() not in (OLD, NEW)
        assert_the_next_run_recovers()
    assert files() == NEW
    assert mixed


def test_a_replaced_file_is_never_missing_even_for_a_moment():
    def check(*_):
        assert Path("a/out.csv").exists() and Path("b/out.csv").exists()

    lay_out_old()
    with before_each_change(check):
        run()


def leave_a_mix():
    lay_out_old()
    assert was_killed(run, 7, ["replace"])
    assert files() not in (OLD, NEW)


@pytest.mark.parametrize("killed", [False, True], ids=["fails", "is killed"])
def test_a_recovery_that_is_cut_short_is_taken_up_again(tmp_path, swept, killed):
    names = {"fsync", "replace", "unlink"}.intersection(swept)
    for at in fresh_folders(tmp_path):
        leave_a_mix()
        if killed:
            reached = was_killed(start_a_run, at, names)
        else:
            with before_each_change(failing(at), names) as calls, suppress(Fatal):
                start_a_run()
            reached = len(calls) >= at
        start_a_run()
        assert (files(), litter()) == (OLD, [])
        if not reached:
            break


@pytest.mark.parametrize("folder", ["a", "b", "b/new"])
def test_a_run_in_any_one_of_the_folders_restores_the_whole_set(folder):
    leave_a_mix()
    start_a_run(named(f"{folder}/other.csv"))
    assert (files(), litter()) == (OLD, [])


def test_a_run_that_was_already_working_recovers_before_it_publishes():
    lay_out_old()
    with staged("slow", named("a/log.csv", if_exists="unique_suffix")) as slow:
        assert was_killed(run, 7, ["replace"])
        slow.publish(None)
    assert files() == OLD | {"a/log-1.csv": "slow"}


def test_a_half_published_tree_recovers_after_it_has_been_moved(tmp_path):
    Path("here").mkdir()
    os.chdir("here")
    leave_a_mix()
    os.chdir(shutil.move(tmp_path / "here", tmp_path / "there"))
    start_a_run()
    assert files() == OLD


def test_recovery_keeps_a_file_that_someone_has_changed_since():
    leave_a_mix()
    Path("a/out.csv").write_text("mended by hand")
    start_a_run()
    assert files() == OLD | {"a/out.csv": "mended by hand"}


@pytest.mark.parametrize(("content", "cause"), [("{", "damaged"), ('{"version": 2}', "format 2")])
def test_a_journal_that_cannot_be_read_stops_the_run_and_keeps_the_earlier_files(content, cause):
    leave_a_mix()
    next(Path().rglob(".journal")).write_text(content)
    with pytest.raises(Fatal, match=cause):
        start_a_run()
    assert any(path.read_text() == "old" for path in Path().rglob("*.old"))


def test_nothing_is_renamed_before_it_is_synced_nor_committed_before_the_renames_are():
    """Only what has been synced survives a power cut."""
    lay_out_old()
    clock, synced, renamed = count(1), {}, {}

    def check(_, name, arguments):
        if name == "fsync":
            synced[os.fstat(arguments[0]).st_ino] = next(clock)
        elif name == "replace":
            source, destination = map(Path, arguments)
            assert source.stat().st_ino in synced or source.name == "dlq.csv"
            if destination.name == ".journal":
                assert all(pointer.stat().st_ino in synced for pointer in Path().rglob(".journal-at"))
            else:
                journal = next(Path().rglob(".journal")).resolve()
                assert synced[journal.parent.stat().st_ino] > renamed[journal.parent]
            renamed[destination.parent] = next(clock)
        elif name == "unlink" and Path(arguments[0]).name == ".journal":
            for folder in ("a", "b", "b/new"):
                assert synced[Path(folder).stat().st_ino] > renamed[Path(folder).resolve()]
            renamed.clear()

    with before_each_change(check):
        run()
    assert (files(), renamed) == (NEW, {})


def test_the_names_of_new_folders_are_synced_too():
    synced = set()
    with before_each_change(lambda _, __, arguments: synced.add(os.fstat(arguments[0]).st_ino), ["fsync"]):
        publish("new", named("a/b/out.csv"))
    assert synced >= {Path(folder).stat().st_ino for folder in (".", "a", "a/b")}


def test_a_write_that_takes_only_some_bytes_is_continued(monkeypatch):
    lay_out_old()
    write = os.write
    with monkeypatch.context() as patch:
        patch.setattr(os, "write", lambda descriptor, data: write(descriptor, data[:1]))
        run()
    assert files() == NEW
