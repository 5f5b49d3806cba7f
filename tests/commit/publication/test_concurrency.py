import signal
import threading
from functools import partial

import pytest

from holdback.errors import Refused
from tests.commit.publication.runs import before_each_change, files, in_a_child, litter, named, publish, staged

SET = named("a/out.csv", "b/out.csv", "a/more.csv")


def test_a_second_run_on_the_same_output_is_refused_while_the_first_lives():
    with staged("first", SET) as first:
        with pytest.raises(Refused, match=r"another run is writing .*b/out\.csv \(execution first\)"):
            publish("second", named("a/own.csv", "./b/out.csv"))
        first.publish(None)
    assert set(files().values()) == {"first"}
    assert not litter()


def test_runs_on_different_files_share_a_folder():
    with staged("first", named("one.csv")) as first:
        publish("second", named("two.csv"))
        first.publish(None)
    assert files() == {"one.csv": "first", "two.csv": "second"}


def race(runs, targets):
    def attempt(number):
        try:
            publish(f"run{number}", targets[:: 1 if number % 2 else -1])
        except Refused:
            return 1

    return [wait() for wait in [in_a_child(partial(attempt, number)) for number in range(runs)]]


def test_racing_runs_leave_the_files_of_one():
    for _ in range(5):
        assert {0} <= set(race(6, SET)) <= {0, 1}
        assert len(files()) == 3 and len(set(files().values())) == 1
        assert not litter()


def test_racing_unique_suffix_runs_all_publish_under_names_that_go_together():
    assert race(8, [*named("a/log.csv", "b/log.csv", if_exists="unique_suffix"), *SET]) == [0] * 8
    found = files()
    names = ["log.csv", *(f"log-{number}.csv" for number in range(1, 8))]
    assert sorted(found[f"a/{name}"] for name in names) == [f"run{number}" for number in range(8)]
    assert all(found[f"a/{name}"] == found[f"b/{name}"] for name in names)
    assert {found[target.path] for target in SET} == {found["a/log-7.csv"]}
    assert not litter()


def test_an_interrupt_before_publication_leaves_nothing(tmp_path):
    with pytest.raises(KeyboardInterrupt), staged("new", SET):
        raise KeyboardInterrupt
    assert not list(tmp_path.iterdir())


def test_a_publication_that_has_begun_is_completed_before_an_interrupt_is_raised():
    heard = threading.Event()

    def handler(*_):
        heard.set()
        raise KeyboardInterrupt

    def interrupt(number, *_):
        if number == 3:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            heard.wait(5)

    earlier = signal.signal(signal.SIGINT, handler)
    try:
        with pytest.raises(KeyboardInterrupt), before_each_change(interrupt, ["replace"]):
            publish("new", SET)
    finally:
        signal.signal(signal.SIGINT, earlier)
    assert files() == {target.path: "new" for target in SET}
    assert not litter()
