"""Wherever blocks are cut, the reader agrees with the standard library's."""

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.formats.input.harness import columns, drain, source, standard_reading

SCHEMA = columns(a="string", b="string", c="string")
QUOTED = st.text('x,"\n\r é', max_size=4).map(lambda text: '"' + text.replace('"', '""') + '"')
UNQUOTED = st.sampled_from(["", "", "x", " ", "é", "xx", 'x"', 'x"x', 'x""', ' "x"'])
CELL = QUOTED | UNQUOTED
RECORD = (st.lists(CELL, min_size=3, max_size=3) | st.lists(CELL, max_size=5)).map(",".join)
LINES = st.lists(st.tuples(RECORD, st.sampled_from(["\n", "\n", "\r\n", "\r"])).map("".join), max_size=5).map("".join)


def assert_agrees(folder, text, block_sizes):
    (folder / "in.csv").write_bytes(text.encode())
    input_, expected = source(folder, f"path: in.csv, {SCHEMA}"), standard_reading(text)
    for size in block_sizes:
        result = drain(input_, size)
        assert dict(zip(result.lines, result.rows, strict=True)) == {
            line: cells for line, cells in expected.items() if len(cells) == 3
        }
        counts = {line: len(cells) for line, cells in expected.items() if len(cells) != 3}
        assert [rejected.line for rejected in result.rejected] == list(counts)
        assert all(f"has {counts[rejected.line]} cell" in rejected.detail for rejected in result.rejected)


@settings(max_examples=12, derandomize=True, deadline=None, database=None)
@given(LINES, st.booleans())
def test_every_byte_may_be_a_block_boundary(tmp_path_factory, lines, final_line_end):
    body = lines if final_line_end else lines.rstrip("\r\n")
    assert_agrees(tmp_path_factory.mktemp("csv"), "a,b,c\n" + body, range(1, len(body.encode()) + 2))


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(LINES, st.integers(0, 40))
def test_odd_lines_are_found_among_many_plain_ones(tmp_path_factory, lines, shift):
    """Large blocks are cut by looking back from their end, and their quotes are checked in another way."""
    plain = f"{'p' * 200},q,r\n" * 25
    assert_agrees(tmp_path_factory.mktemp("csv"), "a,b,c\n" + plain + lines + plain, [len(plain) + shift, 2**20])
