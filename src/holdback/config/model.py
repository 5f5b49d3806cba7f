"""The base of every config model, and how YAML becomes one.

msgspec converts the scalars. The containers are walked here, so that each message has its place in the file.
"""

from functools import cache
from typing import Annotated, Any, ClassVar, Literal, cast

import msgspec
from msgspec import inspect as kinds

from holdback.config.yaml import written
from holdback.errors import Refused, did_you_mean
from holdback.wording import cut

Positive = Annotated[int, msgspec.Meta(ge=1)]


class Model(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Fields of type `str` hold Text, so they can be passed as an error's `at`."""

    MISTAKEN_KEYS: ClassVar[dict[str, str]] = {}  # those that people expect here, each with its remedy


class SortField(Model, frozen=True):
    field: str
    order: Literal["asc", "desc"] = "asc"
    null_order: Literal["last", "first", "drop"] = "last"


SortOrder = list[str | SortField]


def sort_fields(order: SortOrder) -> list[SortField]:
    return [SortField(item) if isinstance(item, str) else item for item in order]


def convert[M](value: Any, model: type[M], *, at: object = None) -> M:
    """`at` is the key that holds the value. It is blamed where the value has no place of its own."""
    return cast(M, _convert(value, _type_info(cast(Any, model)), at))


_type_info = cache(kinds.type_info)
_SHAPES: dict[type, tuple[Any, str]] = {
    kinds.StructType: (dict, "a mapping"),
    kinds.DictType: (dict, "a mapping"),
    kinds.ListType: (list, "a list"),
    kinds.NoneType: (type(None), "nothing"),
    kinds.AnyType: (object, "anything"),
    kinds.StrType: (str, "text"),
    kinds.LiteralType: (str, "a word"),
    kinds.IntType: (str, "a whole number"),
    kinds.FloatType: (str, "a number"),
    kinds.BoolType: (str, "true or false"),
}
_SCALARS: dict[type, type] = {kinds.IntType: int, kinds.FloatType: float, kinds.BoolType: bool}


def _convert(value: Any, kind: kinds.Type, key: object) -> Any:
    at = value if getattr(value, "place", None) else key
    options = kind.types if isinstance(kind, kinds.UnionType) else (kind,)
    for option in options:
        if isinstance(value, _SHAPES[type(option)][0]) and (found := _read(value, option, key, at)) is not _MISFIT:
            return found
    words: dict[type, str] = {dict: "a mapping", list: "a list", type(None): "null or empty"}
    shown = next((word for shape, word in words.items() if isinstance(value, shape)), f"`{cut(str(value), 80)}`")
    shown = "text" if key == "storage_options" and isinstance(value, str) else shown  # it may be a password
    choices = [str(choice) for option in options for choice in getattr(option, "values", ())]
    wanted = " or ".join(_describe(option) for option in options if not isinstance(option, kinds.NoneType))
    remedy = did_you_mean(str(value), choices) if choices else f"it takes {wanted}"
    raise Refused(f"{f'`{key}`' if isinstance(key, str) else 'this'} cannot be {shown}", at=at, remedy=remedy)


def _entry(container: Any, index: str | int, kind: kinds.Type, key: object, required: bool = True) -> Any:
    """Where text must be given, `null` is that text."""
    options = {type(option) for option in getattr(kind, "types", (kind,))}
    is_text = required and kinds.StrType in options and kinds.NoneType not in options
    return _convert(written(container, index) if is_text else container[index], kind, key)


_MISFIT = object()


def _read(value: Any, kind: kinds.Type, key: object, at: object) -> Any:
    match kind:
        case kinds.StructType():
            return _struct(value, kind, at)
        case kinds.DictType():
            return {name: _entry(value, name, kind.value_type, name) for name in value}
        case kinds.ListType():
            return [_entry(value, index, kind.item_type, key) for index in range(len(value))]
        case kinds.LiteralType():
            return value if value in kind.values else _MISFIT
        case kinds.IntType() | kinds.FloatType() | kinds.BoolType():
            try:
                scalar: Any = msgspec.convert(str(value), _SCALARS[type(kind)], strict=False)
            except msgspec.ValidationError:
                return _MISFIT
            least, most = getattr(kind, "ge", None), getattr(kind, "le", None)
            return _MISFIT if (least is not None and scalar < least) or (most is not None and scalar > most) else scalar
    return value


def _struct(value: dict[str, Any], kind: kinds.StructType, at: object) -> Any:
    fields = {field.encode_name: field for field in kind.fields}
    for name in value:
        if name not in fields:
            raise Refused(f"unknown key `{name}`", at=name, remedy=_for_unknown_key(name, value[name], kind))
    for name, field in fields.items():
        if field.required and name not in value:
            raise Refused(f"the key `{name}` is missing", at=at, remedy=f"add `{name}:` here")
    given = ((name, fields[name]) for name in value)
    return kind.cls(**{field.name: _entry(value, name, field.type, name, field.required) for name, field in given})


def _for_unknown_key(name: str, value: object, kind: kinds.StructType) -> str:
    if value is None and not name.isidentifier():
        return "between `{` and `}`, a comma ends a value: put quotes around a text that holds one"
    for field in kind.fields:
        if isinstance(field.type, kinds.StructType) and any(name == one.encode_name for one in field.type.fields):
            return f"it belongs under `{field.encode_name}`: check its indentation"
    known = (field.encode_name for field in kind.fields)
    return cast(type[Model], kind.cls).MISTAKEN_KEYS.get(name) or did_you_mean(name, known)


def _describe(kind: kinds.Type) -> str:
    least, most = getattr(kind, "ge", None), getattr(kind, "le", None)
    bounds = ("" if least is None else f" from {least}") + (" up" if most is None else f" to {most}")
    return _SHAPES[type(kind)][1] + ("" if least is None and most is None else bounds)
