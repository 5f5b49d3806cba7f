"""What every Sink shares, whatever its format: its keys, columns, file names, splitting and compression."""

from holdback.formats.output.config import SinkFormat
from holdback.formats.output.output import Output
from holdback.formats.output.paths import Naming, Target
from holdback.formats.output.writer import Encoded, Writer, Written

__all__ = ["Encoded", "Naming", "Output", "SinkFormat", "Target", "Writer", "Written"]
