"""Where the records of a document seem to be, going by its start."""

from collections import Counter

from holdback.formats.input.fields import MAX_DEPTH
from holdback.formats.input.files import InputFile
from holdback.formats.xml.document import Document, xml_file

_SAMPLE_BYTES = 2**20


def likely_record_path(file: InputFile, qualified: bool = False) -> str:
    """That of the repeated element which holds most of the document."""
    stack, counts, below = list[str](), Counter[tuple[str, ...]](), Counter[tuple[str, ...]]()

    def start(name: str, attributes: dict[str, str]) -> None:
        stack.append(name if qualified else name.split(":", 1)[-1])
        path = tuple(stack[:MAX_DEPTH])
        counts[path] += 1
        below[path] += len(attributes)
        below.update(path[:length] for length in range(1, len(path)))

    with xml_file(file).open() as text:
        document = Document(text)
        document.parser.StartElementHandler, document.parser.EndElementHandler = start, lambda _: stack.pop()
        document.read(_SAMPLE_BYTES)
    if repeated := [path for path, count in counts.items() if count > 1 and below[path]]:
        return "/".join(max(repeated, key=lambda path: below[path] + counts[path]))
    path = next(iter(counts), ())
    while len(children := [other for other in counts if other[:-1] == path]) == 1 and below[children[0]]:
        path = children[0]
    return "/".join(path)
