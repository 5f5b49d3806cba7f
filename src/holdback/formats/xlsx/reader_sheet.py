"""The rows of one sheet as Python values, in bounded memory.

openpyxl finds the sheets and tells which styles are dates. Its own row iterator keeps something of every row and shows
a formula that was never calculated as an empty cell, so the cells are streamed here.
"""

import re
import sys
import threading
import warnings
from collections.abc import Iterator
from typing import Any, BinaryIO
from zipfile import ZipFile

from lxml import etree
from openpyxl.reader.excel import ExcelReader
from openpyxl.styles.stylesheet import apply_stylesheet
from openpyxl.utils import column_index_from_string
from openpyxl.utils.datetime import from_excel, from_ISO8601
from openpyxl.xml.constants import SHARED_STRINGS, SHEET_MAIN_NS

from holdback.errors import Fatal, did_you_mean

MIB = 2**20
MAX_ROWS = 1_048_576  # Excel's own
MAX_ROW_BYTES = 4 * MIB  # of XML; this and the next two are sizes once unpacked
MAX_PART_BYTES = 2048 * MIB
MAX_STYLE_BYTES = 8 * MIB
MAX_HELD_TEXT_BYTES = 128 * MIB  # a workbook lists its distinct texts apart from the cells, so they stay in memory

UNCALCULATED = object()  # a formula that was saved without its result
_WARNINGS_TURN = threading.Lock()  # the filters are the whole process's

type Row = dict[int, Any]  # the cells that are not empty, by position

_ROW, _VALUE, _FORMULA, _INLINE, _TEXT, _RUN, _SHARED, _SHEET_DATA = (
    f"{{{SHEET_MAIN_NS}}}{tag}" for tag in ("row", "v", "f", "is", "t", "r", "si", "sheetData")
)


def _too_large(path: str, what: str) -> Fatal:
    return Fatal(f"{path} is past the limit for a workbook: it has {what}", remedy="save the sheet as CSV")


class _Archive(ZipFile):
    """zipfile never gives more of a part than its stated size, so that size can be checked first."""

    def __init__(self, stream: BinaryIO, path: str) -> None:
        super().__init__(stream)
        self.path = path

    def read(self, name: Any, pwd: bytes | None = None) -> bytes:
        if self.getinfo(name).file_size > MAX_STYLE_BYTES:
            raise _too_large(self.path, f"over {MAX_STYLE_BYTES // MIB} MiB of styles or settings")
        return super().read(name, pwd)

    def elements(self, name: str, tag: str) -> Iterator[Any]:
        """Each is forgotten once the next is asked for. What follows a sheet's rows is unpacked but not parsed."""
        if self.getinfo(name).file_size > MAX_PART_BYTES:
            raise _too_large(self.path, f"a sheet of over {MAX_PART_BYTES // MIB} MiB once unpacked")
        parser: Any = etree.XMLPullParser(tag=(tag, _SHEET_DATA), resolve_entities=False, remove_comments=True)
        pending, done = 0, False
        with self.open(name) as stream:
            while chunk := stream.read(2**16):
                if done:
                    continue  # the checksum is tested at the end
                if (pending := pending + len(chunk)) > MAX_ROW_BYTES:
                    raise _too_large(self.path, f"a row or text of over {MAX_ROW_BYTES // MIB} MiB")
                parser.feed(chunk)
                for _, element in parser.read_events():
                    if done := element.tag == _SHEET_DATA:
                        break
                    if pending and element.getroottree().docinfo.doctype:
                        raise ValueError("it has a DTD")
                    yield element
                    pending = 0
                    element.clear()
                    while element.getprevious() is not None:
                        del element.getparent()[0]
        if not done:
            parser.close()


class Workbook:
    def __init__(self, stream: BinaryIO, path: str) -> None:
        self.path = path
        reader: Any = ExcelReader(stream, read_only=True, keep_links=False)
        reader.archive = self.archive = _Archive(stream, path)
        with _WARNINGS_TURN, warnings.catch_warnings(action="ignore"):  # about features that it would lose on saving
            reader.read_manifest()
            reader.read_workbook()
            apply_stylesheet(self.archive, reader.wb)
            sheets = reader.parser.find_sheets()
            self.sheets = {sheet.name: link.target for sheet, link in sheets if link.Type.endswith("/worksheet")}
        if not self.sheets:
            raise ValueError("it has no sheet of cells")
        self.epoch, self.dates, self.durations = reader.wb.epoch, reader.wb._date_formats, reader.wb._timedelta_formats
        shared = reader.package.find(SHARED_STRINGS)
        self.texts = [] if shared is None else list(self._shared_texts(shared.PartName.removeprefix("/")))

    def rows(self, sheet: str | None) -> Iterator[tuple[int, Row]]:
        """Each with the number that Excel shows beside it."""
        name = next(iter(self.sheets)) if sheet is None else sheet
        if name not in self.sheets:
            raise Fatal(f"{self.path} has no sheet `{name}`", at=name, remedy=did_you_mean(name, self.sheets))
        line = 0
        for element in self.archive.elements(self.sheets[name], _ROW):
            line = max(line + 1, int(element.get("r", 0)))
            if line > MAX_ROWS:
                raise _too_large(self.path, f"over {MAX_ROWS:,} rows")
            row, position = {}, -1
            for cell in element:
                letters = cell.get("r", "").rstrip("0123456789")
                position = column_index_from_string(letters) - 1 if letters else position + 1
                if (value := self._value(cell)) is not None and value != "":
                    row[position] = value
            yield line, row

    def _shared_texts(self, part: str) -> Iterator[str]:
        held = 0
        for element in self.archive.elements(part, _SHARED):
            text = _text(element)
            if (held := held + sys.getsizeof(text) + 8) > MAX_HELD_TEXT_BYTES:
                raise _too_large(self.path, f"distinct texts that take over {MAX_HELD_TEXT_BYTES // MIB} MiB")
            yield text

    def _value(self, cell: Any) -> Any:
        kind, written, is_formula = cell.get("t", "n"), None, False
        for part in cell:
            if (tag := part.tag) == _VALUE:
                written = part.text
            elif tag == _INLINE:
                return _text(part)
            is_formula |= tag == _FORMULA
        if not written:
            return UNCALCULATED if is_formula and kind != "str" else None
        match kind:
            case "n":
                return self._number(written, int(cell.get("s", 0)))
            case "s":
                return self.texts[int(written)]
            case "b":
                return written in ("1", "true")
            case "d":
                return from_ISO8601(written)
        return _unescaped(written)  # a formula's text, or an error such as #N/A

    def _number(self, written: str, style: int) -> Any:
        number = int(written) if written.removeprefix("-").isdigit() and len(written) <= 18 else float(written)
        if style not in self.dates:
            return number
        try:
            return from_excel(number, self.epoch, timedelta=style in self.durations)
        except OverflowError, ValueError:
            return number


def _text(holder: Any) -> str:
    """Runs of formatted text are joined, and phonetic guides are left out."""
    parts = (part.text if part.tag == _TEXT else part.tag == _RUN and part.findtext(_TEXT) for part in holder)
    return _unescaped("".join(filter(None, parts)))


def _unescaped(text: str) -> str:
    """A workbook spells the characters that XML cannot hold as in _x000D_."""
    if "_x" not in text:
        return text
    return re.sub("_x(?![Dd][89A-Fa-f])([0-9A-Fa-f]{4})_", lambda found: chr(int(found[1], 16)), text)
