"""The pipeline file's text, with `${NAME}` replaced."""

import json
import logging
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from holdback.config import load_yaml, read_text
from holdback.errors import Error, Place, Refused, as_errors
from holdback.logs import filtering
from holdback.plan.redaction import redacted

_REFERENCE = re.compile(r"\$\$|\$\{([^}\n]*)\}")
_NAME = re.compile(r"[A-Z_][A-Z0-9_]*")


class Document(NamedTuple):
    path: str  # as given
    folder: Path  # that its inputs are relative to
    text: str  # as written
    data: Any
    secrets: Mapping[str, str] = {}  # the values that came from the environment, by name
    expanded: str = ""  # the text that was parsed

    def redact(self, text: str) -> str:
        return redacted(text, self.secrets)

    def redact_all(self, value: Any) -> Any:
        match value:
            case dict():
                return {key: self.redact_all(item) for key, item in value.items()}
            case list():
                return [self.redact_all(item) for item in value]
        return self.redact(value) if isinstance(value, str) else value

    @contextmanager
    def redacting(self) -> Iterator[None]:
        """The errors and log records that arise inside."""
        try:
            with filtering(self._redact_record), as_errors():
                yield
        except Error as error:
            told = error.message, error.remedy
            error.message, error.remedy = map(self.redact, told)
            error.args = (error.message,)
            if told != (error.message, error.remedy):  # a traceback would show the cause
                error.__cause__, error.__suppress_context__ = None, True
            raise

    def _redact_record(self, record: logging.LogRecord) -> bool:
        if self.secrets:
            record.msg, record.args = self.redact(record.getMessage()), ()
        return True


def read_document(path: str | os.PathLike[str], params: Mapping[str, str] = {}) -> Document:
    """`params` are looked up ahead of the environment."""
    name, text = os.fspath(path), read_text(Path(path))
    secrets = {}

    def value(found: re.Match[str]) -> str:
        if found[1] is None:
            return "$"
        variable, has_fallback, fallback = found[1].partition(":-")
        if not _NAME.fullmatch(variable):
            remedy = "use capital letters, digits and _, or write $${ for the characters themselves"
            raise Refused(f"`{variable[:80]}` cannot name a variable", at=_place(name, found), remedy=remedy)
        if variable in params:
            return params[variable]
        if variable in os.environ:
            secrets[variable] = os.environ[variable]
            return secrets[variable]
        if not has_fallback:
            remedy = f"set it, pass --param {variable}=VALUE, or write ${{{variable}:-fallback}}"
            raise Refused(f"the environment variable `{variable}` is not set", at=_place(name, found), remedy=remedy)
        return fallback

    expanded = _REFERENCE.sub(value, text)
    document = Document(name, Path(path).parent, text, None, secrets, expanded)
    with document.redacting():
        return document._replace(data=load_yaml(expanded, name, shown=text))


def document_of(pipeline: Mapping[str, Any], params: Mapping[str, str] = {}) -> Document:
    """A pipeline given as Python values. Only `params` are replaced, and paths start from the working directory."""

    def value(found: re.Match[str]) -> str:
        variable = (found[1] or "").partition(":-")[0]
        return json.dumps(params[variable], ensure_ascii=False)[1:-1] if variable in params else found[0]

    text = _REFERENCE.sub(value, json.dumps(pipeline, indent=1, ensure_ascii=False, default=str))
    return Document("<pipeline>", Path(), text, load_yaml(text, "<pipeline>"))


def _place(file: str, found: re.Match[str]) -> Place:
    text, start = found.string, found.string.rfind("\n", 0, found.start()) + 1
    return Place(file, text.count("\n", 0, start) + 1, found.start() - start + 1, text[start : found.end()])
