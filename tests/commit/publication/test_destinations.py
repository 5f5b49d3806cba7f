import os
import stat
from pathlib import Path

import pytest

from holdback.commit.publication import check_targets, folders, publication
from holdback.errors import Fatal, Refused
from holdback.formats import Target
from tests.commit.publication.runs import files, litter, named, publish, staged


@pytest.mark.parametrize("umask", [0o022, 0o077, 0o002])
def test_files_and_folders_get_the_mode_of_the_umask(umask):
    Path("old.csv").touch(0o600)
    earlier = os.umask(umask)
    try:
        publish("new", named("old.csv", "d/new.csv", write_meta=True))
    finally:
        os.umask(earlier)
    assert {stat.S_IMODE(Path(path).stat().st_mode) for path in files()} == {0o666 & ~umask}
    assert stat.S_IMODE(Path("d").stat().st_mode) == 0o777 & ~umask


def test_if_exists_error_keeps_the_file_unless_forced():
    targets = named("out.csv", if_exists="error")
    publish("first", targets)
    with pytest.raises(Refused, match=r"out\.csv already exists"):
        publish("second", targets)
    assert files() == {"out.csv": "first"}
    publish("third", targets, force=True)
    assert files() == {"out.csv": "third"}


def test_if_exists_error_also_keeps_a_file_that_appears_during_the_run():
    with staged("new", [Target("other.csv"), Target("out.csv", "error")]) as run:
        Path("out.csv").write_text("theirs")
        with pytest.raises(Refused, match="already exists"):
            run.publish(None)
    assert (files(), litter()) == ({"out.csv": "theirs"}, [])


@pytest.mark.parametrize(
    ("path", "width", "second"),
    [("out.csv", 0, "out-1.csv"), ("d.x/out", 3, "d.x/out-001"), ("a.b.csv.gz", 0, "a.b-1.csv.gz")],
)
def test_unique_suffix_takes_the_first_free_name_even_when_forced(path, width, second):
    targets = named(path, if_exists="unique_suffix", unique_suffix_width=width, write_meta=True)
    assert publish("one", targets) == {path: path}
    assert publish("two", targets, force=True) == {path: second}
    assert files() == {
        path: "one",
        second: "two",
        f"{path}.meta.json": f"one {path}",
        f"{second}.meta.json": f"two {second}",
    }


def test_unique_suffix_passes_over_a_name_that_the_same_run_writes():
    Path("out.csv").touch()
    final = publish("new", [Target("out.csv", "unique_suffix"), Target("out-1.csv")])
    assert final == {"out.csv": "out-2.csv", "out-1.csv": "out-1.csv"}


@pytest.mark.parametrize("spelling", ["./d/in.csv", "d/../d/in.csv", "linked/in.csv", "soft.csv", "hard.csv"])
def test_a_file_is_recognised_by_any_spelling_or_link(spelling):
    Path("d").mkdir()
    Path("d/in.csv").touch()
    Path("linked").symlink_to("d")
    Path("soft.csv").symlink_to("d/in.csv")
    Path("hard.csv").hardlink_to("d/in.csv")
    with pytest.raises(Refused, match=r"E322.*the input d/in\.csv"):
        publish("new", named(spelling), protected=["d/in.csv"])
    with pytest.raises(Refused, match="E322"):
        check_targets(named("d/in.csv", spelling))


def test_a_sidecar_or_a_later_piece_may_not_replace_an_input():
    with pytest.raises(Refused, match="E322"):
        check_targets(named("out.csv", write_meta=True), ["out.csv.meta.json"])
    with staged("new", named("o_1.csv"), protected=["o_2.csv"]) as run, pytest.raises(Refused, match="E322"):
        run.create(Target("o_2.csv"))


def test_an_output_that_is_a_link_is_written_through_it():
    Path("out.csv").symlink_to("kept/real.csv")
    publish("new", named("out.csv"))
    assert Path("out.csv").is_symlink()
    assert files() == {"out.csv": "new", "kept/real.csv": "new"}


def test_one_folder_may_have_two_paths(monkeypatch):
    Path("d").mkdir()
    Path("mount").symlink_to("d")
    for module in (publication, folders):
        monkeypatch.setattr(module, "real_path", lambda path: Path(path).absolute())  # as it sees a second mount
    publish("new", named("d/a.csv", "mount/b.csv"))
    assert (files("d"), litter()) == ({"a.csv": "new", "b.csv": "new"}, [])


@pytest.mark.parametrize("path", ["folder", "pipe", "file/out.csv", "x" * 300])
def test_a_path_that_cannot_be_a_file_is_fatal_before_any_row_is_read(path):
    Path("folder").mkdir()
    Path("file").touch()
    os.mkfifo("pipe")
    with pytest.raises(Fatal, match=f"cannot write {path}"), staged("new", named(path)):
        pass
    assert not litter()


@pytest.mark.parametrize("name", ["a b [1]*.csv", "é\n.csv", "~", "x" * 255, os.fsdecode(b"\xff.csv")])
def test_any_name_that_the_file_system_takes_is_published(name):
    publish("old", named(name))
    publish("new", named(name))
    assert files() == {name: "new"}


def test_earlier_dead_letters_are_moved_aside_and_only_once():
    publish("old", named("dlq.csv"))
    for run in ("clean", "again"):
        publish(run, named("out.csv"), retiring=named("dlq.csv"))
        assert files() == {"out.csv": run, "dlq.csv.previous": "old"}
