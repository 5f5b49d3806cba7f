"""Fuzz the CSV reader: python -m fuzz.csv_framing SECONDS [SEED].

Any input gives rows or one of our errors, the same for every block size. Where the standard library can say what the
records are, none is lost and each accepted one has the same cells.
"""

from fuzz.mutation import Target
from tests.formats.input.harness import columns, outcome, standard_reading

TEXTS = columns(a="string", b="string", c="string")
TYPED = columns(a="int", b="{nullable: decimal}, scale: 2", c="{nullable: date_time}")
CONFIGS = [
    f"{TEXTS}, options: {{delimiter: ','}}",
    TEXTS,
    TYPED,
    f"{columns(a='any', b='{nullable: date}')}, options: {{has_header: false, null_values: [x]}}",
    f"{columns(b='decimal')}, options: {{skip_rows: 1, skip_footer: 1, decimal_separator: ','}}",
    f'{TEXTS}, options: {{encoding: cp1252, quote_char: "\'"}}',
    f"{columns(a='float, multiple: true')}, split_values: [{{field: a, escape: x}}]",
]
SEEDS = [
    b"a,b,c\n1,2.50,2031-04-09 08:05\n2,,\n3,x,y\n",
    b'a,b,c\r\n"1","x,\r\n""y""",z\r\n3" bolt,,""\r\n',
    b"Title\n\nA;B;C;\n1;2,5;9 Apr 2031;\n;;;\nTotal;3;;\n",
]
TOKENS = [*(bytes([byte]) for byte in b'""",,,;\'\t\n\n\r x1.-e\x00'), b"\r\n", b'","', "\ufeff".encode(), "é".encode()]


def check(folder, variant, data):
    content = data if variant else b"a,b,c\n" + data
    result = outcome(folder, content, CONFIGS[variant])
    if variant or result is None:
        return
    expected = standard_reading(content.decode())
    assert sorted([*result.lines, *(rejected.line for rejected in result.rejected)]) == list(expected)
    for line, row in zip(result.lines, result.rows, strict=True):
        # The standard library keeps the spaces after a closing quote.
        assert [cell.rstrip(" ") for cell in row] == [cell.rstrip(" ") for cell in expected[line]]
    assert all(len(expected[bad.line]) != 3 or "closing quote" in bad.detail for bad in result.rejected)


TARGET = Target(check, len(CONFIGS), SEEDS, TOKENS)

if __name__ == "__main__":
    TARGET.main()
