"""Where bytes go: into a file, compressed if its name says so."""

from typing import BinaryIO, Protocol

from holdback.formats.registry import compression_of

_GZIP_LEVEL = 4  # on CSV, the usual 6 takes nearly three times as long to save a tenth


class Stream(Protocol):
    def write(self, data: bytes | memoryview, /) -> int: ...


class _Compressor(Protocol):
    def compress(self, data: bytes | memoryview, /) -> bytes: ...
    def flush(self) -> bytes: ...


class FileStream:
    """One compressed stream for the whole file, so that its bytes do not depend on where batches end."""

    def __init__(self, file: BinaryIO, path: str) -> None:
        self._file = file
        self._compressor = _compressor(path)

    def write(self, data: bytes | memoryview, /) -> int:
        if written := self._compressor.compress(data) if self._compressor else data:
            self._file.write(written)
        return len(data)

    def flush(self) -> None:
        """Libraries call this, but nothing need reach the file until it is closed."""

    def close(self) -> None:
        if self._compressor:
            self._file.write(self._compressor.flush())
        self._file.close()


def _compressor(path: str) -> _Compressor | None:
    match compression_of(path):
        case "gzip":
            import zlib

            # 16 asks for gzip's header, with no time in it.
            return zlib.compressobj(_GZIP_LEVEL, wbits=16 + zlib.MAX_WBITS)
        case "zstd":
            from compression import zstd

            return zstd.ZstdCompressor(options={zstd.CompressionParameter.checksum_flag: 1})
    return None
