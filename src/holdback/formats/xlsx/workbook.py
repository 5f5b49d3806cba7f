"""A workbook as ECMA-376 lays it out: a zip archive of XML parts, which name each other."""

import posixpath
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Literal
from xml.etree import ElementTree
from zipfile import ZipFile

from holdback.errors import Fatal
from holdback.formats.input.files import InputFile
from holdback.formats.xml.document import Document, xml_file

MIB = 2**20
MAX_PART_BYTES = 2048 * MIB  # this and the next are sizes once unpacked
MAX_STYLE_BYTES = 8 * MIB

type Display = Literal["number", "date", "moment", "duration"]

_REMEDY = "check that it is a whole .xlsx workbook, and not an .xls file or one with a password"
# The number formats that a workbook need not spell out, as far as they tell time. From 27 to 58 they are East Asian.
_BUILT_IN = (
    dict.fromkeys((*range(14, 18), *range(27, 32), 36, *range(50, 59)), "d")
    | dict.fromkeys((*range(18, 23), *range(32, 36), 45, 47), "h")
    | {46: "[h]"}
)
_ELAPSED = r"\[(?:h+|m+|s+)\]"


@contextmanager
def open_workbook(file: InputFile) -> Iterator[Workbook]:
    with file.on_disk() as location, file.failures(_REMEDY), ZipFile(location) as archive:
        yield Workbook(archive, file.path)


class Workbook:
    def __init__(self, archive: ZipFile, path: str) -> None:
        self._archive, self.path = archive, path
        main = dict(self._links("").values()).get("officeDocument", "xl/workbook.xml")
        book, links = self._parsed(main), self._links(main)
        self.sheets: dict[str, str] = {}  # the part that holds each
        for sheet in book.iterfind("{*}sheets/{*}sheet"):
            kind, part = next((links[id_] for key, id_ in sheet.items() if key.endswith("}id") and id_), ("", ""))
            if kind == "worksheet":
                self.sheets[sheet.attrib["name"]] = part
        if not self.sheets:
            raise ValueError("it has no sheet of cells")
        from_1904 = any(each.get("date1904") in ("1", "true") for each in book.iterfind("{*}workbookPr"))
        self.day_zero = datetime(1904, 1, 1) if from_1904 else datetime(1899, 12, 30)
        parts = dict(links.values())
        self.texts_part = parts.get("sharedStrings") if parts.get("sharedStrings") in archive.namelist() else None
        self.displays = _displays(self._parsed(parts["styles"])) if "styles" in parts else {}

    @contextmanager
    def document(self, part: str) -> Iterator[Document]:
        """A part that may be too large to hold."""
        if self._archive.getinfo(part).file_size > MAX_PART_BYTES:
            raise self.too_large(f"a sheet of over {MAX_PART_BYTES // MIB} MiB once unpacked")
        with xml_file(InputFile(f"{self.path} ({part})", 0, str(self._archive.filename), member=part)).open() as text:
            yield Document(text)

    def too_large(self, what: str) -> Fatal:
        return Fatal(f"{self.path} is past the limit for a workbook: it has {what}", remedy="save the sheet as CSV")

    def _parsed(self, part: str) -> ElementTree.Element:
        if self._archive.getinfo(part).file_size > MAX_STYLE_BYTES:  # zipfile never gives more than this stated size
            raise self.too_large(f"over {MAX_STYLE_BYTES // MIB} MiB of styles or settings")
        return ElementTree.fromstring(self._archive.read(part))

    def _links(self, part: str) -> dict[str, tuple[str, str]]:
        """The kind and name of each part that this one refers to, by its id."""
        folder, name = posixpath.split(part)
        return {
            link.attrib["Id"]: (
                posixpath.basename(link.attrib["Type"]),
                posixpath.normpath(posixpath.join(folder, link.attrib["Target"])).lstrip("/"),
            )
            for link in self._parsed(posixpath.join(folder, "_rels", f"{name}.rels"))
        }


def _displays(styles: ElementTree.Element) -> dict[int, Display]:
    """What each style shows a number as. Nothing else marks a date."""
    own = styles.iterfind("{*}numFmts/{*}numFmt")
    codes = _BUILT_IN | {int(each.attrib["numFmtId"]): each.get("formatCode", "") for each in own}
    used = (int(style.get("numFmtId", 0)) for style in styles.iterfind("{*}cellXfs/{*}xf"))
    return {style: _display(codes.get(number, "")) for style, number in enumerate(used)}


def _display(code: str) -> Display:
    letters = re.sub(rf'"[^"]*"|[\\_*].|(?!{_ELAPSED})\[[^\]]*\]', "", code.lower()).partition(";")[0]
    if re.search(_ELAPSED, letters):
        return "duration"
    return "moment" if re.search("[hs]", letters) else "date" if re.search("[dmy]", letters) else "number"
