import os
import pty
import shlex
import sys
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from holdback.cli import main, progress
from holdback.cli.progress import ProgressLine, Work
from tests.report.page.runs import copy_example, edit

RUN = ["run", "pipeline.yaml"]


@pytest.fixture(autouse=True)
def tour(folder, monkeypatch):
    copy_example("tour", folder)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)


@contextmanager
def terminal():
    """Gives a list that holds what has reached the screen."""
    master, slave = pty.openpty()
    received = []

    def receive():
        with suppress(OSError):
            while data := os.read(master, 1 << 16):
                received.append(data)

    (reader := threading.Thread(target=receive)).start()
    with os.fdopen(slave, "w", encoding="utf-8") as screen, pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "stdout", screen)
        patch.setattr(sys, "stderr", screen)
        yield received
    reader.join()
    os.close(master)


def on_screen(*flags):
    with terminal() as received:
        main([*RUN, *flags])
    return b"".join(received).decode()


def test_the_summary_is_one_plain_screen_that_ends_in_the_next_command(capsys):
    assert main(RUN) == 2
    out, err = capsys.readouterr()
    lines = out.splitlines()
    assert lines[:7] == [
        "Pipeline complete: 16 total, 11 ok, 14 written, 6 dlq",
        "",
        "Read      orders: 16 lines read, 5 held back in 2 groups",
        "            amount: 17,372.00 = 8,432.00 held back + 8,940.00 the rest",
        "Written   invoiced: 11 rows in out/invoiced.csv",
        "          regions: 3 rows in out/regions.csv",
        "Held back 6 dead letters in out/held.csv",
    ]
    assert "orders.csv line 9: 10 at 39.00 is not 3900.00" in out
    assert lines[-2:] == ["Next      holdback why pipeline.yaml --row orders:4", "          holdback fix pipeline.yaml"]
    assert len(lines) <= 24
    assert out.replace("\n", "").isprintable()
    assert not err


def test_the_next_command_names_the_source_that_failed_when_two_read_one_file(capsys):
    Path("n.csv").write_text("n\n1\nx\n")
    Path("pipeline.yaml").write_text("""
        pipeline: {name: twice}
        error_handling: {strategy: continue}
        nodes:
          - {type: source, name: numbers, config: {path: n.csv, schema: [{name: n, type: int}]}}
          - {type: source, name: texts, config: {path: n.csv, schema: [{name: n, type: string}]}}
          - {type: sink, name: a, input: numbers, config: {path: a.csv}}
          - {type: sink, name: b, input: texts, config: {path: b.csv}}
    """)
    assert main(RUN) == 2
    assert "holdback why pipeline.yaml --row numbers:2" in capsys.readouterr().out


def test_the_next_commands_work_as_they_are_printed(capsys):
    edit("pipeline.yaml", "path: orders.csv", "path: ${WEEK}.csv")
    Path("orders.csv").rename("week 1.csv")
    main([*RUN, "--param", "WEEK=week 1"])
    why, fix = (shlex.split(line.partition("holdback ")[2]) for line in capsys.readouterr().out.splitlines()[-2:])
    assert (main(why), main(fix)) == (0, 0)
    assert "twelve" in capsys.readouterr().out


def test_after_a_failed_total_the_next_command_tells_of_it(capsys):
    copy_example("loop", ".")
    main(["run", "total-fails.yaml"])
    assert main(shlex.split(capsys.readouterr().out.rpartition("holdback ")[2])) == 0
    assert "budget" in capsys.readouterr().out


@pytest.mark.parametrize("strategy", ["continue", "fail_fast"])
def test_control_characters_in_a_cell_do_not_reach_the_terminal(strategy, capsys):
    edit("pipeline.yaml", "strategy: continue", f"strategy: {strategy}")
    edit("pipeline.yaml", "{qty} at", "{item} at")
    edit("orders.csv", "twelve", "12")
    edit("orders.csv", "Desk lamp", "\x1b[2J\x07\x9b\u202elamp")
    main(RUN)
    printed = "".join(capsys.readouterr())
    assert r"\x1b[2J\x07\x9b\u202elamp" in printed
    assert printed.replace("\n", "").isprintable()


def test_a_screen_gets_colour_unless_it_is_declined(monkeypatch):
    assert "\x1b[1mPipeline complete: 16 total, 11 ok, 14 written, 6 dlq\x1b[0m" in on_screen()
    monkeypatch.setenv("NO_COLOR", "1")
    assert "\x1b[1m" not in on_screen()


def test_a_run_that_ends_before_the_wait_shows_no_progress(monkeypatch):
    monkeypatch.setattr(progress, "PATIENCE", 600)
    assert "\x1b[K" not in on_screen()


def test_a_long_run_shows_progress_and_clears_it_before_the_summary(monkeypatch):
    on_task = ProgressLine.on_task

    def linger_until_drawn(line, event):
        on_task(line, event)
        while line.work.size and b"16 rows" not in b"".join(received) and time.monotonic() < deadline:
            time.sleep(0.01)

    deadline = time.monotonic() + 20
    monkeypatch.setattr(progress, "PATIENCE", 0)
    monkeypatch.setattr(ProgressLine, "on_task", linger_until_drawn)
    with terminal() as received:
        main(RUN)
    drawn, _, rest = b"".join(received).decode().rpartition("\r\x1b[K")
    assert "Reading orders  ━" in drawn
    assert rest.startswith("\x1b[1mPipeline complete")


def test_a_screen_shows_a_run_with_fixes_to_its_end():
    Path("fixes.csv").write_text("source,row,column,now\norders,4,qty,12\n")
    assert "1 fix applied" in on_screen("--fixes", "fixes.csv")


def test_quiet_hides_progress_and_the_summary(monkeypatch):
    monkeypatch.setattr(progress, "PATIENCE", 0)
    assert on_screen("--quiet") == ""


def test_progress_gives_the_rows_the_rate_and_the_time_left():
    work = Work("Reading orders", since=0, share=0.25, rows=1_200_000, size=400_000_000)
    assert work.text(now=25) == "Reading orders  ━━━━━···············  25%  1.2M rows  4.0MB/s  1:15 left"
