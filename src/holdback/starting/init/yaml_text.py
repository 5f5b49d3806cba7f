"""Values in a pipeline file. Whatever a text holds, it is read back as that text."""

import re

_PLAIN = re.compile(r"(?!(?i:null|true|false|yes|no|on|off)$)[^\W\d][\w./-]*")
_ESCAPES = {'"': '\\"', "\\": "\\\\", "\t": "\\t", "\n": "\\n", "$": "$$"}


def flow(value: object) -> str:
    """On one line."""
    match value:
        case dict():
            return "{" + ", ".join(f"{key}: {flow(item)}" for key, item in value.items()) + "}"
        case list():
            return "[" + ", ".join(map(flow, value)) + "]"
        case str():
            return value if _PLAIN.fullmatch(value) else f'"{"".join(map(_escaped, value))}"'
    return str(value).lower()


def commented(line: str, note: str) -> str:
    """`${NAME}` is replaced in comments too."""
    printable = "".join(character if character.isprintable() else " " for character in note)
    return f"{line}  # {printable.replace('$', '$$')}" if note else line


def _escaped(character: str) -> str:
    return _ESCAPES.get(character) or (character if character.isprintable() else f"\\U{ord(character):08x}")
