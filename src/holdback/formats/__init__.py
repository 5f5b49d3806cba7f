"""Files in and files out: a package for each format, and what they share."""

from holdback.formats.input.config import SourceFormat
from holdback.formats.input.files import InputFile
from holdback.formats.input.reader import BROKEN, BROKEN_TEXT, Block, Records
from holdback.formats.input.source import Input
from holdback.formats.input.typing.rows import Rejections
from holdback.formats.output.config import SinkFormat
from holdback.formats.output.output import Output
from holdback.formats.output.paths import MERGED, Naming, Target
from holdback.formats.output.pieces import Written
from holdback.formats.schema import Column, load_schema

__all__ = [
    "BROKEN", "BROKEN_TEXT", "MERGED", "Block", "Column", "Input", "InputFile", "Naming", "Output", "Records",
    "Rejections", "SinkFormat", "SourceFormat", "Target", "Written", "load_schema",
]  # fmt: skip
