"""What one of Polars' writers writes, in the chunks that it hands over. BytesIO would copy them all again."""

from collections.abc import Callable
from typing import Any


class _Chunks(list[bytes]):
    def write(self, data: bytes) -> int:
        if data:
            self.append(data)
        return len(data)

    def flush(self) -> None:
        pass


def written_by(write: Callable[..., object], **options: Any) -> list[bytes]:
    write(chunks := _Chunks(), **options)
    return chunks
