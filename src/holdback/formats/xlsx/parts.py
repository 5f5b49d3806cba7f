"""The parts of a workbook that surround its one sheet, as ECMA-376 lays them out."""

from html import escape

from holdback.values.types import MAX_SCALE

MAX_ROWS = 1_048_576  # Excel's own
SHEET = "xl/worksheets/sheet1.xml"

# A cell's style is its place in this list, counting from 1. Decimals have one for each scale.
_NUMBER_FORMATS = [
    "yyyy\\-mm\\-dd",
    "yyyy\\-mm\\-dd\\ hh:mm:ss",
    *(f"0.{'0' * scale}".removesuffix(".") for scale in range(MAX_SCALE + 1)),
    "@",
]
DATE_STYLE, DATETIME_STYLE, WHOLE_STYLE = 1, 2, 3
TEXT_STYLE = len(_NUMBER_FORMATS)  # what is typed into such a cell stays as it was typed
_FIRST_CUSTOM_FORMAT = 164

_DECLARATION = '<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n'
_SCHEMAS = "http://schemas.openxmlformats.org"
_MAIN = f'xmlns="{_SCHEMAS}/spreadsheetml/2006/main"'
_RELATIONS = f"{_SCHEMAS}/officeDocument/2006/relationships"


def sheet_frame(columns: int) -> tuple[str, str]:
    """What comes before the rows, and after. The columns are wide enough for a date and time not to show as ####."""
    widths = f'<cols><col min="1" max="{max(columns, 1)}" width="19" customWidth="1"/></cols>'
    return f"{_DECLARATION}<worksheet {_MAIN}>{widths}<sheetData>", "</sheetData></worksheet>"


def other_parts(sheet_name: str) -> dict[str, str]:
    sheets = f'<sheets><sheet name="{escape(sheet_name)}" sheetId="1" r:id="rId1"/></sheets>'
    parts = {
        "[Content_Types].xml": _content_types(),
        "_rels/.rels": _relationships(officeDocument="xl/workbook.xml"),
        "xl/workbook.xml": f'<workbook {_MAIN} xmlns:r="{_RELATIONS}">{sheets}</workbook>',
        "xl/_rels/workbook.xml.rels": _relationships(worksheet=SHEET.removeprefix("xl/"), styles="styles.xml"),
        "xl/styles.xml": _styles(),
    }
    return {name: _DECLARATION + text for name, text in parts.items()}


def _content_types() -> str:
    overrides = "".join(
        f'<Override PartName="/{part}" ContentType="application/vnd.openxmlformats-officedocument.spreadsheetml.{kind}+xml"/>'  # noqa: E501
        for part, kind in (("xl/workbook.xml", "sheet.main"), (SHEET, "worksheet"), ("xl/styles.xml", "styles"))
    )
    relationships = '<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>'
    return f'<Types xmlns="{_SCHEMAS}/package/2006/content-types">{relationships}{overrides}</Types>'


def _relationships(**targets: str) -> str:
    listed = "".join(
        f'<Relationship Id="rId{number}" Type="{_RELATIONS}/{kind}" Target="{target}"/>'
        for number, (kind, target) in enumerate(targets.items(), 1)
    )
    return f'<Relationships xmlns="{_SCHEMAS}/package/2006/relationships">{listed}</Relationships>'


def _styles() -> str:
    formats = dict(enumerate(_NUMBER_FORMATS, _FIRST_CUSTOM_FORMAT))
    codes = "".join(f'<numFmt numFmtId="{number}" formatCode="{code}"/>' for number, code in formats.items())
    styles = "".join(
        f'<xf numFmtId="{number}" fontId="0" fillId="0" borderId="0" xfId="0" applyNumberFormat="1"/>'
        for number in (0, *formats)
    )
    return (
        f'<styleSheet {_MAIN}><numFmts count="{len(formats)}">{codes}</numFmts>'
        '<fonts count="1"><font><sz val="11"/><name val="Calibri"/></font></fonts>'
        '<fills count="2"><fill><patternFill patternType="none"/></fill>'
        '<fill><patternFill patternType="gray125"/></fill></fills>'
        '<borders count="1"><border><left/><right/><top/><bottom/><diagonal/></border></borders>'
        '<cellStyleXfs count="1"><xf numFmtId="0" fontId="0" fillId="0" borderId="0"/></cellStyleXfs>'
        f'<cellXfs count="{len(formats) + 1}">{styles}</cellXfs>'
        '<cellStyles count="1"><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles></styleSheet>'
    )
