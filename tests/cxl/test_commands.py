import json

import pytest

from holdback.cli import main


def command(*arguments):
    return main(["cxl", *arguments])


@pytest.mark.parametrize(
    ("arguments", "printed"),
    [
        (["emit a = [i, f, b, n, s]", *(f"--field={f}" for f in ["i=1", "f=.5", "b=true", "n=null", "s=x=y"])],
         {"a": [1, 0.5, True, None, "x=y"]}),
        (["emit each x in xs { emit a = x.k }", "--record", '{"xs": [{"k": 1}, {}]}'], [{"a": 1}, {"a": None}]),
        (['emit a = "1.50".to_decimal() emit b = #2031-02-03#.to_datetime()'],
         {"a": "1.50", "b": "2031-02-03T00:00:00"}),
        (["emit a = 1 filter false"], {}),
    ],
)  # fmt: skip
def test_eval_prints_the_emitted_fields(arguments, printed, capsys):
    assert command("eval", "-e", *arguments) == 0
    assert json.loads(capsys.readouterr().out) == printed


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        (["eval", "-e", "emit a ="], 1, "error[parse]"),
        (["eval", "-e", "emit a = b"], 1, "error[resolve]"),
        (["eval", "-e", "emit a = 1 + true"], 1, "error[typecheck]"),
        (["eval", "-e", "emit a = 1 / 0"], 1, "error[eval]"),
        (["eval", "-e", "1", "--record", "[]"], 2, "not a JSON object"),
        (["eval", "-e", "1", "--field", "a"], 2, "name=value"),
        (["check", "absent.cxl"], 2, "absent.cxl"),
    ],
)
def test_a_fault_has_its_phase_and_exit_code(arguments, code, words, capsys):
    assert command(*arguments) == code
    assert words in capsys.readouterr().err


def test_check_and_fmt_take_a_file(tmp_path, capsys):
    (file := tmp_path / "a.cxl").write_text("emit a=1")
    assert [command("check", str(file)), command("fmt", str(file))] == [0, 0]
    assert capsys.readouterr() == ("emit a = 1\n", f"ok: {file} is valid\n")
