"""Variables and constants as a file declares them."""

from contextlib import suppress
from datetime import date, datetime
from typing import Any, Literal

from msgspec import UNSET

from holdback.config import Model, plain
from holdback.errors import Refused
from holdback.values import BOOL, DATE, DATETIME, FLOAT, INT, STRING, Type

TypeName = Literal["string", "int", "float", "bool", "date", "datetime", "date_time"]
TYPES = {
    "string": STRING, "int": INT, "float": FLOAT, "bool": BOOL,
    "date": DATE, "datetime": DATETIME, "date_time": DATETIME,
}  # fmt: skip


class Constant(Model, frozen=True):
    type: TypeName
    default: Any = UNSET

    def value(self, name: str) -> Any:
        return None if self.default is UNSET else typed_value(self.default, TYPES[self.type], name)


class Declaration(Constant, frozen=True, kw_only=True):
    name: str
    scope: Literal["pipeline", "source", "record"]


def typed_value(written: Any, type_: Type, name: str, code: str = "") -> Any:
    """A value from a YAML file, which must be of the declared type."""
    match value := plain(written):
        case bool():
            if type_ == BOOL:
                return value
        case int() | float() if type_ == FLOAT:
            return float(value)
        case int() if type_ == INT and value.bit_length() < 64:
            return value
        case str() if type_ == STRING:
            return value
        case str() if type_ in (DATE, DATETIME):
            with suppress(ValueError):
                moment = (date if type_ == DATE else datetime).fromisoformat(value)
                if getattr(moment, "tzinfo", None) is None:
                    return moment
    at = written if isinstance(written, str) else name
    remedy = "put quotes around it" if type_ == STRING and value is not None else f"give it a value of type {type_}"
    raise Refused(f"`{name}` is declared {type_}, and cannot be `{str(value)[:80]}`", code=code, at=at, remedy=remedy)
