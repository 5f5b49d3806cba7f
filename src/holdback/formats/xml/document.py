"""An XML file as UTF-8 chunks that are known to be well-formed.

The parser never sees the prolog, so no DTD can declare an entity, give a default or name another file.
"""

import re
from xml.parsers import expat

from holdback.errors import Fatal, Refused
from holdback.formats.input.decoding import check_encoding
from holdback.formats.input.fields import unicode_file, with_line_feeds
from holdback.formats.input.files import InputFile
from holdback.formats.input.text import Text, TextFile, count_lines

MAX_PROLOG_BYTES = 2**20

_DECLARED = re.compile(rb"""\s*<\?xml\s[^>]*?encoding\s*=\s*["']([\w.:-]{1,40})["']""")
_ASIDE, _QUOTED = rb"(?><!--.*?-->|<\?.*?\?>)", rb"""(?:"[^"]*+"|'[^']*+')"""
_SUBSET = rb"""\[(?:%b|%b|<(?!!--|\?)|[^\]"'<])*+\]""" % (_ASIDE, _QUOTED)
_PROLOG = re.compile(rb"""(?:\s|%b|<!DOCTYPE(?:%b|%b|[^>\["'])*+>)*+""" % (_ASIDE, _QUOTED, _SUBSET), re.DOTALL)

_TRUNCATED = "check that the file is whole"
_REMEDIES = {
    expat.errors.XML_ERROR_UNDEFINED_ENTITY: "entities from a DTD are never expanded; write the character itself",
    expat.errors.XML_ERROR_INVALID_TOKEN: "write & as &amp; and < as &lt;, and check the file's declared `encoding`",
    expat.errors.XML_ERROR_JUNK_AFTER_DOC_ELEMENT: "a document has one root element; put one around all the others",
    expat.errors.XML_ERROR_SYNTAX: "an XML file starts with <; if this one is in another format, set `type`",
    expat.errors.XML_ERROR_NO_ELEMENTS: _TRUNCATED,
    expat.errors.XML_ERROR_UNCLOSED_TOKEN: _TRUNCATED,
    expat.errors.XML_ERROR_UNCLOSED_CDATA_SECTION: _TRUNCATED,
}


def xml_file(file: InputFile) -> TextFile:
    """In the encoding that it declares. A declaration that can be read as ASCII is not in UTF-16, whatever it says."""
    declared = _DECLARED.match(file.head(1024))
    if declared is None or declared[1].lower().startswith(b"utf"):
        return unicode_file(file)
    try:
        return TextFile(file, check_encoding(declared[1].decode()))
    except Refused:
        fault = f"{file.path} declares the unknown encoding `{declared[1].decode()}`"
        raise Fatal(fault, remedy="correct its first line, or save it as UTF-8") from None


class Document:
    def __init__(self, text: Text) -> None:
        self.text, self.path = text, text.source.file.path
        head = text.read(text.start, text.start + MAX_PROLOG_BYTES)
        prolog = found[0] if (found := _PROLOG.match(head)) else b""
        self.at, self.lines_above = text.start + len(prolog), count_lines(prolog)
        if len(prolog) == MAX_PROLOG_BYTES or head[len(prolog) :].startswith((b"<!", b"<?")):
            fault = f"what precedes the root element is malformed, or over the limit of {MAX_PROLOG_BYTES >> 20} MiB"
            raise text.source.fatal(self.at, fault, "correct or remove the comment or DOCTYPE there")
        self.parser = expat.ParserCreate("utf-8")
        self.parser.SetReparseDeferralEnabled(False)  # a chunk must have been checked by the time it is handed on
        self.ended = False

    def read(self, size: int) -> bytes:
        """About `size` more bytes, with LF for each line end."""
        end = self.text.reach(self.at + size)
        end += self.text.read(end - 1, end + 1) == b"\r\n" if end else 0
        data, self.at = self.text.piece(self.at, end).read(), end
        self.ended = self.text.is_end(end)
        try:
            self.parser.Parse(data, self.ended)
        except expat.ExpatError as error:
            reason = expat.errors.messages[error.code]
            remedy = _REMEDIES.get(reason, "correct the file there")
            fault = f"the XML is malformed: {'it ends too soon' if remedy == _TRUNCATED else reason}"
            raise self.text.source.file.malformed(self.lines_above + error.lineno, fault, remedy) from None
        return with_line_feeds(data)
