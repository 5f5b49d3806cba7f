import copy
import random

import pytest

from holdback import values as v
from holdback.values.edits import edited

KEYS = ["a", "b", "é", "\x1f0"]


def anything(choose, depth):
    inner = [anything(choose, depth - 1) for _ in range(choose.randint(0, 3) if depth else 0)]
    return choose.choice([inner, dict(zip(KEYS, inner, strict=False))] * 3 + [None, 1, "", "m", "\x1f0a\x1f2x"])


def changed(holder, steps, *new):
    """By Python's own values; raises where the path cannot be followed."""
    step, *rest = steps
    if not isinstance(holder, dict if isinstance(step, str) else list):
        raise LookupError
    holder = copy.copy(holder)
    if rest:
        holder[step] = changed(holder.get(step, {}) if isinstance(step, str) else holder[step], rest, *new)
    elif new:
        (holder[step],) = new
    else:
        del holder[step]
    return holder


@pytest.mark.parametrize("setting", [True, False])
def test_an_edit_at_a_path_agrees_with_python(setting):
    choose, maps, paths, news, expected = random.Random(1), [], [], [], []
    for _ in range(2000):
        maps.append({key: anything(choose, 3) for key in KEYS[:3]})
        steps = [choose.choice(KEYS), *choose.choices([*KEYS, "a", 0, 0, 1, 10**17], k=choose.randint(0, 3))]
        paths.append("".join(f".{step}" if isinstance(step, str) else f"[{step}]" for step in steps)[1:])
        news.append(anything(choose, 1))
        try:
            expected.append(changed(maps[-1], steps, *news[-1:] * setting))
        except LookupError:
            expected.append(None)
    boxes = v.from_python(news, v.ANY) if setting else None
    result = edited(v.from_python(maps, v.ANY), v.from_python(paths, v.STRING), boxes)
    assert repr(v.to_python(result, v.ANY)) == repr(expected)


@pytest.mark.parametrize("path", ["", "a..b", "[0]", "a[-1]", "a[0", "a.", None])
def test_a_malformed_path_leads_nowhere(path):
    maps = v.from_python([{"a": [1]}], v.ANY)
    assert edited(maps, v.from_python([path], v.STRING), maps).to_list() == [None]
