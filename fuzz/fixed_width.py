"""Fuzz the fixed-width reader: python -m fuzz.fixed_width SECONDS [SEED].

Any input gives rows or one of our errors, the same for every block size. No line is lost, and the fields of a plain
layout are slices of their line.
"""

import codecs

from fuzz.mutation import Target
from tests.formats.input.harness import columns, outcome

TEXTS = columns(a="string, start: 0, width: 3, trim: false", b="any, start: 4, width: 4, trim: false")
TYPED = columns(
    a="int, start: 0, width: 3, pad: '0'",
    b="{nullable: decimal}, start: 3, width: 5, pad: '*'",
    c="{nullable: date}, start: 8, width: 8, format: '%Y%m%d'",
    d="{nullable: bool}, start: 16, width: 1",
)
CONFIGS = [
    TEXTS,
    TYPED,
    f"{TYPED}, options: {{line_separator: none}}",
    f"{TEXTS}, options: {{line_separator: none, encoding: utf-16-le}}",
    f"{TYPED}, options: {{encoding: shift_jis, skip_rows: 1, skip_footer: 1}}",
    f"{TEXTS}, options: {{encoding: cp1252}}",
    f"{TEXTS}, options: {{encoding: utf-16}}",
    f"{columns(a='int, start: 1, width: 5, multiple: true')}, split_values: [a]",
]
SEEDS = [
    b"007*2.5020310409Y\n-12*****        n\r\n\n000\n",
    b"007*2.5020310409Y-12*****        n",
    "Zoë 山田\nabc defg\n".encode(),
    "abc defg\nab\n".encode("utf-16"),
]
TOKENS = [*(bytes([byte]) for byte in b"\n\n\r\t  00*1.-;\x00"), b"\r\n", codecs.BOM_UTF8, "é".encode(), "山".encode()]


def check(folder, variant, data):
    result = outcome(folder, data, f"type: fixed_width, {CONFIGS[variant]}")
    if variant or result is None:
        return
    lines = dict(enumerate(data.removeprefix(codecs.BOM_UTF8).splitlines(), 1))
    seen = {*result.lines, *(rejected.line for rejected in result.rejected)}
    assert all(number in seen or not line.decode().strip() for number, line in lines.items())
    for number, row in zip(result.lines, result.rows, strict=True):
        assert row == (lines[number][:3].decode(), lines[number][4:8].decode() or None)


TARGET = Target(check, len(CONFIGS), SEEDS, TOKENS)

if __name__ == "__main__":
    TARGET.main()
