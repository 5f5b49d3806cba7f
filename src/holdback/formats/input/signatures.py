"""Files that are not what their name says. This is asked only once reading has failed, to name the cause."""

from pathlib import PurePosixPath

from holdback.errors import Fatal

_SIGNATURES = {
    b"PK\x03\x04": ("an xlsx workbook or a zip archive", "set `type: xlsx` for a workbook, or unpack the archive"),
    b"\xd0\xcf\x11\xe0": ("an .xls workbook, or one with a password", "save it as .xlsx or CSV, with no password"),
    b"PAR1": ("a Parquet file", "set `type: parquet`"),
    b"%PDF-": ("a PDF document", "ask for the data as CSV or xlsx"),
    b"\x1f\x8b": ("compressed with gzip", "end its name in .gz"),
    b"\x28\xb5\x2f\xfd": ("compressed with zstd", "end its name in .zst"),
}
_LEFTOVERS = {"~$": "Excel keeps beside an open workbook", "._": "macOS adds to a copied folder"}


def mistaken(path: str, head: bytes = b"") -> Fatal | None:
    """`head` is how the file starts, if it was taken for text."""
    for prefix, origin in _LEFTOVERS.items():
        if PurePosixPath(path).name.startswith(prefix):
            return Fatal(f"{path} is no data, but a file that {origin}", remedy=f'add `exclude: ["{prefix}*"]`')
    for signature, (kind, remedy) in _SIGNATURES.items():
        if head.startswith(signature):
            return Fatal(f"{path} is not text: it is {kind}", remedy=remedy)
    return None
