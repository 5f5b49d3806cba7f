"""What is done to a text file's bytes before they are cut: they become UTF-8, and lose their footer."""

import codecs
from collections.abc import Iterator
from itertools import chain

from holdback.errors import Fatal, Refused
from holdback.formats.input.reader import MAX_RECORD_BYTES

END_MARK = b"\x1a"  # Ctrl-Z, with which DOS programs end a file


def check_encoding(name: str) -> str:
    """Python's own name for it."""
    try:
        "".encode(name)  # refuses the codecs that are not about text, such as zlib
        found = codecs.lookup(name).name
        codecs.getincrementaldecoder(found)(_marking()).decode(b"", True)
    except LookupError, ValueError:
        remedy = "name a Python codec, such as utf-8, cp1252, latin-1 or utf-16"
        raise Refused(f"`{name}` is not a text `encoding`", at=name, remedy=remedy) from None
    return "utf-8" if found == "utf-8-sig" else found


def _marking() -> str:
    """The name of an error handler that leaves invalid UTF-8 for undecodable bytes, to be found as in any file."""
    codecs.register_error("holdback.mark", lambda error: ("\udcff", getattr(error, "end", 0)))
    return "holdback.mark"


def transcoded(chunks: Iterator[bytes], encoding: str, path: str) -> Iterator[bytes]:
    first = next(chunks, b"")
    if first.startswith(codecs.BOM_UTF8):
        fault = f"{path} starts with the byte order mark of UTF-8, so it is not {encoding}"
        raise Fatal(fault, remedy="remove the `encoding` option")
    is_ebcdic = "\n".encode(encoding) == b"%"  # whose own line end is NEL
    try:
        for text in codecs.iterdecode(chain([first], chunks), encoding, _marking()):
            yield (text.replace("\x85", "\n") if is_ebcdic else text).encode(errors="surrogatepass")
    except UnicodeError:
        remedy = "check `encoding`; without a byte order mark, UTF-16 is named utf-16-le or utf-16-be"
        raise Fatal(f"{path} is not {encoding} text", remedy=remedy) from None


def without_end_mark(chunks: Iterator[bytes]) -> Iterator[bytes]:
    held = b""
    for chunk in chunks:
        held += chunk
        yield (body := held.removesuffix(END_MARK))
        held = held[len(body) :]


def without_footer(chunks: Iterator[bytes], skip_footer: int, filler: bytes, path: str) -> Iterator[bytes]:
    held = b""
    for chunk in chunks:
        held += chunk
        body = held.rstrip(b"\r\n" + filler)
        lines = body.splitlines(keepends=True)
        footer_start = len(body) - sum(map(len, lines[-skip_footer:]))
        yield held[:footer_start]
        held = held[footer_start:]
        if len(held) > MAX_RECORD_BYTES:
            fault = f"{path} has {skip_footer} lines that are over {MAX_RECORD_BYTES >> 20} MiB together"
            raise Fatal(fault, remedy="lower `skip_footer`, or check the file's line ends")
