import gzip
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from holdback.errors import Fatal, Refused
from tests.formats.input import harness
from tests.formats.input.harness import columns

PATH = "options: {record_path: r/o}"
A = f"{PATH}, {columns(a='nullable(string)')}"


def read(folder, content, config=A, name="in.xml"):
    return harness.read(folder, content, config, name)


def rows(folder, content, config=A, name="in.xml"):
    return harness.rows(folder, content, config, name)


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: f'<?xml version="1.0" encoding="UTF-16"?>{text}'.encode("utf-16"),
        lambda text: f'<?xml version="1.0" encoding="utf-16"?>{text}'.encode(),
        lambda text: f"<?xml version='1.0' encoding='windows-1252'?>{text}".encode("cp1252"),
        lambda text: f'\n\n<?xml version="1.0"?><!-- <r> -->{text}<!-- end -->\n',
        lambda text: f'<!DOCTYPE r SYSTEM "r.dtd" [<!-- ] \' --><!ATTLIST o x CDATA "]>">]>{text}',
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace("<a>", "<n:a >").replace("</a>", "</n:a\n>"),
    ],
)
def test_a_file_as_people_save_it_gives_the_clean_rows(tmp_path, saved):
    result = read(tmp_path, saved("<r>\n<o><a>Zoë\n€</a></o>\n<o/></r>"))
    assert (result.rows, result.extras) == ([("Zoë\n€",), (None,)], [{}, {}])


def test_every_element_on_exactly_the_path_is_a_row_with_its_line(tmp_path):
    content = "<!--\n-->\n<r><g><o><a>1</a></o><x><o><a>no</a></o></x></g>\n"
    content += "<o><a>no</a></o><h><o/></h>\n<g>\n<o><a>2</a></o></g></r>"
    config = f"options: {{record_path: r/g/o}}, {columns(a='int')}"
    result = read(tmp_path, gzip.compress(content.encode()), config, "in.xml.gz")
    assert (result.rows, result.lines, result.rejected) == ([(1,), (2,)], [3, 6], [])


def test_without_a_record_path_the_root_is_the_only_row(tmp_path):
    assert rows(tmp_path, '<r id="4"><a>x</a></r>', columns(**{"'@id'": "int", "a": "string"})) == [(4, "x")]


def test_a_path_that_matches_nothing_is_offered_the_one_with_records(tmp_path, caplog):
    assert rows(tmp_path, "<r><all><o><a>x</a></o><o><a>y</a></o></all></r>") == []
    assert "Did you mean `r/all/o`?" in caplog.text


def test_a_path_that_matches_nothing_and_loose_text_are_warned_of(tmp_path, caplog):
    assert rows(tmp_path, "<s><o/></s>") == []
    assert rows(tmp_path, "<r><o>loose<a>x</a></o></r>") == [("x",)]
    assert "its root element is `s`" in caplog.text
    assert "directly inside" in caplog.text


@pytest.mark.parametrize("path", ["/r/o", "r//o", "r/", "r/o[1]", "r/*", "r/@a", "r/..", "r/text()", "child::r", ""])
def test_a_record_path_is_only_names(tmp_path, path):
    with pytest.raises(Refused, match="E363"):
        harness.source(tmp_path, f"path: in.xml, {columns(a='int')}, options: {{record_path: '{path}'}}")


@pytest.mark.parametrize(
    ("written", "value"),
    [
        (" a &amp;lt; b\n", "a &lt; b"),
        (" &#32;x&#x0000e9;&#10; ", " xé\n"),
        ("\n <![CDATA[ <b>&amp; ]]>\n", " <b>&amp; "),
        ("x<!-- <a> -->y<?p > ?><![CDATA[]]]]><![CDATA[>]]>", "xy]]>"),
        ("\xa0x > y", "\xa0x > y"),
        (" ", None),
    ],
)
def test_text_is_trimmed_before_it_is_resolved(tmp_path, written, value):
    assert rows(tmp_path, f"<r><o><a>{written}</a></o></r>") == [(value,)]


def test_extras_are_inferred_and_keep_the_document_order(tmp_path):
    content = """<r><o x:k = 'a>"/' e=""><p cur="E&amp;\n"> 2.50 </p><z>007</z><n>-7</n><s>+7</s><e/><f>1e3</f>
    <t><u v="true"/></t><big>12345678901234567890</big><huge>1e999</huge></o></r>"""
    assert repr(read(tmp_path, content).extras) == repr([
        {"@x:k": 'a>"/', "p.@cur": "E& ", "p": 2.5, "z": "007", "n": -7, "s": "+7", "f": 1000.0, "t.u.@v": True,
         "big": "12345678901234567890", "huge": "1e999"}
    ])  # fmt: skip


def test_prefixes_can_be_kept_and_attributes_left_unmarked(tmp_path):
    options = "options: {record_path: 'n:r/n:o', namespace_handling: qualify, attribute_prefix: ''}"
    result = read(tmp_path, '<n:r><n:o a="1"><n:a b="2">3</n:a></n:o><o/></n:r>', f"{options}, {columns(a='any')}")
    assert (result.rows, result.extras) == ([(1,)], [{"n:a.b": 2, "n:a": 3}])


def test_a_multiple_column_takes_every_occurrence(tmp_path):
    content = '<r><o><a>1</a><i k="x"/><a/><i k="2"/></o><o><a>3</a></o><o/></r>'
    schema = columns(**{"a": "nullable(int), multiple: true", "i.@k": "any, multiple: true"})
    assert rows(tmp_path, content, f"{PATH}, {schema}") == [([1, None], ["x", 2]), ([3], None), (None, None)]


@pytest.mark.parametrize(("inner", "field"), [("<a/><a>1</a>", "a"), ("<i><t>1</t></i><i><t>2</t></i>", "i.t")])
def test_any_other_repeat_is_fatal(tmp_path, inner, field):
    with pytest.raises(Fatal, match=f"line 2: the field `{field}` is repeated"):
        read(tmp_path, f"<r><o/>\n<o>{inner}</o></r>")


def test_split_to_rows_makes_a_row_of_each_occurrence(tmp_path):
    content = (
        '<r><o><a>out</a><l><i k="1"><a>in</a><t>1</t><t>2</t></i><z>z</z><i>text</i><i/></l></o><o><a>none</a></o></r>'
    )
    result = read(tmp_path, content, f"{A}, split_to_rows: [{{field: l.i, position_column: n}}, t]")
    assert result.rows == [("in",), ("in",), ("out",), ("out",), ("none",)]
    assert result.extras == [
        {"@k": 1, "t": 1, "l.z": "z", "n": 1},
        {"@k": 1, "t": 2, "l.z": "z", "n": 1},
        {"i": "text", "l.z": "z", "n": 2},
        {"l.z": "z", "n": 3},
        {},
    ]


@pytest.mark.parametrize(
    "content",
    [b"\n", b"<r>\n<o><a>1</a></o>", b"<r>\n<o></a></r>", b"<r/>\n<r/>", b"<r>\n<o>a & b</o></r>", b"<r>\n\xe9</r>"],
)
def test_malformed_xml_is_fatal_with_its_line(tmp_path, content):
    with pytest.raises(Fatal, match="line 2: the XML is malformed"):
        read(tmp_path, content)


@pytest.mark.parametrize("declared", ['"inner"', 'SYSTEM "other.txt"'])
@pytest.mark.parametrize("used", ["<a>&e;</a>", '<a b="&e;"/>'])
def test_entities_of_a_dtd_are_never_expanded(tmp_path, declared, used):
    (tmp_path / "other.txt").write_text("outer")
    with pytest.raises(Fatal, match="never expanded"):
        read(tmp_path, f"<!DOCTYPE r [<!ENTITY e {declared}>]><r><o>{used}</o></r>")


def test_nesting_past_the_limit_is_fatal(tmp_path):
    with pytest.raises(Fatal, match="limit of 128 levels"):
        read(tmp_path, "<r>" * 129 + "</r>" * 129)


def test_a_record_past_the_limit_asks_for_a_record_path(tmp_path):
    with pytest.raises(Fatal, match=r"(?s)500,000 values.*record_path"):
        read(tmp_path, "<r>" + "<a/>" * 10**6 + "</r>", columns(a="any"))


_TEXTS = st.text("x<>&\"'/=]é", min_size=1, max_size=4)


@st.composite
def _elements(draw, name="o", depth=0):
    element = ElementTree.Element(name, draw(st.dictionaries(st.sampled_from("jk"), _TEXTS)))
    element.text = draw(st.none() | _TEXTS) if depth else None
    for child in draw(st.lists(st.sampled_from("bco"), unique=True, max_size=2)) if depth < 3 else ():
        element.append(draw(_elements(child, depth + 1)))
        element.extend([ElementTree.Comment("<o>")] * draw(st.booleans()))
    return element


def _flat(element, prefix=""):
    yield from ((f"{prefix}@{name}", value) for name, value in element.items())
    yield from [(prefix[:-1], element.text)] if element.text else ()
    for child in element:
        yield from _flat(child, f"{prefix}{child.tag}.") if isinstance(child.tag, str) else ()


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(_elements(), max_size=4), st.integers(30, 600))
def test_any_document_gives_what_the_standard_library_wrote(tmp_path_factory, records, size):
    folder, root = tmp_path_factory.getbasetemp(), ElementTree.Element("r")
    root.extend(records)
    (folder / "any.xml").write_bytes(ElementTree.tostring(root))
    result = harness.drain(harness.source(folder, f"path: any.xml, {A}"), size)
    assert [list(extras.items()) for extras in result.extras] == [list(_flat(record)) for record in records]
