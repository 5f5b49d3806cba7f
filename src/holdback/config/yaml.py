"""YAML to dicts, lists and Text. Scalars stay text until a model says what they are."""

import re
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.composer import MaxDepthExceededError
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from holdback.config.text import Text
from holdback.errors import Place, Refused

MAX_FILE_BYTES = 1 << 20
MAX_DEPTH = 64
MAX_VALUES = 500_000  # after aliases are expanded

_STORAGE_OPTIONS = re.compile(r"""(?m)^(?P<key>( *+).*?\bstorage_options["']? *:).*(?:\n\2 .*|\n *\r?$)*""")


class Mapping(dict[str, Any]):
    """A YAML mapping that knows where it starts."""

    place: Place | None = None

    def __init__(self) -> None:
        self.nulls: dict[str, Text] = {}  # by key, those that are spelled out


class Items(list[Any]):
    """A YAML list."""

    def __init__(self) -> None:
        self.nulls: dict[int, Text] = {}  # by index, those that are spelled out


def written(container: Any, key: str | int) -> Any:
    """An entry that should be text. There `NULL` is a word like any other."""
    return getattr(container, "nulls", {}).get(key) if container[key] is None else container[key]


def read_text(path: Path, *, at: object = None, code: str = "") -> str:
    """A file that the user wrote by hand: a pipeline, a schema, a composition."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
        if len(data) > MAX_FILE_BYTES:
            raise Refused(f"{path} is larger than 1 MiB", code=code, at=at, remedy="split it into smaller files")
        return data.decode("utf-8-sig")
    except OSError as error:
        raise Refused(f"cannot read {path}: {error.strerror}", code=code, at=at, remedy="check the path") from None
    except UnicodeDecodeError as error:
        place = Place(str(path), error.object.count(b"\n", 0, error.start) + 1)
        raise Refused(f"{path} is not UTF-8 text", code=code, at=place, remedy="save it as UTF-8") from None


def load_yaml(text: str, file: str, *, shown: str | None = None) -> Any:
    """`shown` is the text to quote in messages, where `text` holds values that must stay private."""
    document = _Document(file, _without_secrets(text if shown is None else shown).splitlines())
    parser = YAML(typ="safe", pure=True)
    parser.max_depth = MAX_DEPTH
    parser.composer.warn_double_anchors = False  # YAML allows it: an alias means the latest
    try:
        root = parser.compose(text)
    except MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        if isinstance(error, MaxDepthExceededError):
            fault = f"the nesting is deeper than the limit of {MAX_DEPTH} levels"
            raise Refused(fault, at=document.place(mark), remedy="check for brackets that are not closed") from None
        raise Refused(
            f"not valid YAML: {error.problem or error.context}",
            at=document.place(mark) if mark else None,
            remedy="check the indentation, and quote text that holds `: `, `#`, `*`, `{` or `[`",
        ) from None
    except (YAMLError, ValueError, AssertionError) as error:
        raise Refused(f"{file} is not valid YAML: {error}", remedy="correct or remove that text") from None
    return None if root is None else document.value(root, 0)


def _without_secrets(text: str) -> str:
    """Messages quote lines, so what follows `storage_options` is blanked, with the lines indented below it."""
    return _STORAGE_OPTIONS.sub(lambda found: found["key"] + " …" + "\n" * found[0].count("\n"), text)


def _is_null(node: Node) -> bool:
    return isinstance(node, ScalarNode) and str(node.tag).endswith(":null")


def _spells_null(node: Node) -> bool:
    return _is_null(node) and bool(node.value)


class _Document:
    def __init__(self, file: str, lines: list[str]) -> None:
        self.file = file
        self.lines = lines
        self.values = 0

    def place(self, mark: Any) -> Place:
        line = self.lines[mark.line] if mark.line < len(self.lines) else ""
        return Place(self.file, mark.line + 1, mark.column + 1, line)

    def value(self, node: Node, depth: int) -> Any:
        self.values += 1
        if depth > MAX_DEPTH or self.values > MAX_VALUES:
            raise Refused(
                f"with its aliases expanded, the file is over {MAX_DEPTH} levels deep or has over {MAX_VALUES} values",
                at=self.place(node.start_mark),
                remedy="use fewer nested aliases",
            )
        match node:
            case MappingNode():
                return self.mapping(node, depth)
            case SequenceNode():
                items = Items()
                items.extend(self.value(item, depth + 1) for item in node.value)
                items.nulls = {index: self.text(item) for index, item in enumerate(node.value) if _spells_null(item)}
                return items
        return None if _is_null(node) else self.text(node)

    def text(self, node: Node) -> Text:
        if not isinstance(node, ScalarNode):
            raise Refused("a key must be plain text", at=self.place(node.start_mark), remedy="put quotes around it")
        text = Text(node.value)
        text.place = self.place(node.start_mark)
        text.bare = not node.style
        text.following = tuple(self.lines[node.start_mark.line : node.end_mark.line + 1])
        return text

    def mapping(self, node: MappingNode, depth: int) -> Mapping:
        own, inherited = Mapping(), Mapping()
        own.place = self.place(node.start_mark)
        for key_node, value_node in node.value:
            key, value = self.text(key_node), self.value(value_node, depth + 1)
            if key in own:
                raise Refused(f"the key `{key}` is repeated", at=key, remedy="keep one of the two")
            if key == "<<" and key.bare:
                for parent in reversed(value if isinstance(value, list) else [value]):
                    if not isinstance(parent, Mapping):
                        raise Refused("`<<` merges mappings only", at=key, remedy="give it an alias of a mapping")
                    inherited.update(parent)
                    inherited.nulls |= parent.nulls
            else:
                own[key] = value
                if _spells_null(value_node):
                    own.nulls[key] = self.text(value_node)
        own.nulls |= {key: null for key, null in inherited.nulls.items() if key not in own}
        own.update({key: value for key, value in inherited.items() if key not in own})
        return own
