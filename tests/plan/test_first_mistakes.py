"""The slips of a first pipeline each get the remedy that fits."""

from pathlib import Path

import pytest

import holdback

pytestmark = pytest.mark.usefixtures("folder")

FILE = """
pipeline: {name: test}
error_handling:
  strategy: continue
nodes:
  - type: source
    name: a
    config:
      path: a.csv
      schema: [{name: k, type: string}, {name: day, type: date}]
  - type: transform
    name: step
    input: a
    config:
      cxl: emit x = 1
  - {type: sink, name: out, input: step, config: {path: out.csv}}
"""


@pytest.mark.parametrize(
    ("right", "wrong", "remedy"),
    [
        ("      schema:", "    schema:", "under `config`"),
        ("  strategy:", "strategy:", "under `error_handling`"),
        ("path: a.csv", "path: a.csv\n      skip_rows: 1", "under `options`"),
        ("path: out.csv", "path: out.csv, delimiter: ;", "under `options`"),
        ("path: out.csv", "path: out.csv, 'exclud' : [k]", "did you mean `exclude`"),
        ("type: date", "type: date, nullable: true", "{nullable: int}"),
        ("cxl: emit x = 1", "{cxl: emit x = k.substring(1, 2)}", "a comma ends a value"),
        ("emit x = 1", "filter day > #2031-04-09#", "for a comment"),
        ("emit x = 1", 'emit x = k + " #" + k', "for a comment"),
        ("emit x = 1", "emit x = 1 +  # a real comment", "write a column"),
        ("emit x = 1", "filter k is not null", "is_null()"),
        ("emit x = 1", "filter k == 'A' AND true", "written `and`"),
        ("emit x = 1", "emit x = None", "written `null`"),
        ("emit x = 1", "filter now > day", "`.to_date()`"),
        ("path: a.csv", "path: '*.csv'", "under `glob`"),
        ("path: a.csv", "path: ~/a.csv", "${HOME}"),
        ("path: out.csv", "path: ~/out.csv", "${HOME}"),
        ("strategy: continue", "strategy: continue\n  dlq: {path: ~/held.csv}", "${HOME}"),
    ],
)
def test_the_remedy_names_the_slip(right, wrong, remedy):
    Path("a.csv").write_text("k,day\nA,2031-04-09\n")
    Path("pipeline.yaml").write_text(FILE.replace(right, wrong))
    with pytest.raises(holdback.Refused) as refused:
        holdback.run("pipeline.yaml")
    assert remedy in refused.value.remedy


def test_a_window_across_groups_is_told_which_key_column_it_lacks():
    keyed = FILE.replace("path: a.csv", "path: a.csv\n      correlation_key: [k, day]")
    windowed = "emit x = $window.count()\n      analytic_window: {group_by: [day]}"
    Path("pipeline.yaml").write_text(keyed.replace("emit x = 1", windowed))
    with pytest.raises(holdback.Refused) as refused:
        holdback.run("pipeline.yaml")
    assert "add `k` of the correlation key" in refused.value.remedy
