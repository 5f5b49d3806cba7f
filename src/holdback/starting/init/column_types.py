"""A type for each field, which all the sampled values fit, or nearly all."""

import re
from collections.abc import Iterator
from itertools import compress

from holdback.formats.input.reader import Dialect
from holdback.starting.init.column_dates import date_type, dates_among
from holdback.starting.init.column_numbers import Style, find_style, is_money, number_type
from holdback.starting.init.sample import NESTED, Cell, Field, Option, Proposal, Sample

_NO_VALUE = {"NULL", "null", "N/A", "n/a", "#N/A", "NA", "NaN", "None", "-", "\\N"}
_CODE = re.compile(r"(?<![a-z])(zip|postal|post ?code|plz|(tele)?phone)", re.IGNORECASE)
_TEXT_FORMATS = ("csv", "xml", "fixed_width")
_NATIVE = {"b": "bool", "a": "array", "m": "map", "D": "date", "T": "date_time", "DT": "date_time"}
_BOOLS = {"true", "false", "yes", "no"}
_PART_NUMBER = re.compile(r"(?=.*[0-9])[+]?[\w/-]*\w")  # as 007 or 12A among whole numbers
_NEARLY_ALL = 0.9


def propose(sample: Sample) -> list[Proposal]:
    """Adds the options that the values call for to the sample's."""
    is_csv = sample.format == "csv"
    texts = [[text for _, text in field.filled] for field in sample.fields]
    meant = [[text for text in own if text not in _NO_VALUE] for own in texts]
    style = find_style(sample, meant) if is_csv else Style()
    if is_csv and (markers := _NO_VALUE & set().union(*texts)):
        without = [_proposal(field, sample.format, style, markers) for field in sample.fields]
        # A marker would count in every column, and NA is also a country.
        strings = (own for own, proposal in zip(texts, without, strict=True) if proposal.type == "string")
        if all(map(markers.isdisjoint, strings)):
            sample.options["null_values"] = Option(sorted(markers), "these stand for no value")
            return without
    return [_proposal(field, sample.format, style, set()) for field in sample.fields]


def _proposal(field: Field, format_: str, style: Style, no_value: set[str]) -> Proposal:
    present = [(tag, text) for tag, text in field.filled if text not in no_value]
    tags = {tag for tag, _ in present} | (field.tags & NESTED)
    is_mixed = format_ == "json" and "s" in field.tags and tags - {"s"}
    found = Proposal("any") if is_mixed else _of_all(field.name, tags, present, format_, style)
    if found.type in ("string", "any") and not found.note and not tags & NESTED:
        found = _of_most(field.name, present, format_, style, found)
    if found.type == "string":
        return found._replace(nullable=format_ not in ("csv", "xlsx") and None in field.boxes)
    return found._replace(nullable=found.type != "any" and len(present) < len(field.boxes))


def _of_all(name: str, tags: set[str], cells: list[Cell], format_: str, style: Style) -> Proposal:
    values = list(dict.fromkeys(text for _, text in cells))
    if tags <= {"s"}:
        return _of_text(name, values, style, format_ in _TEXT_FORMATS)
    return _of_typed(name, "".join(sorted(tags)), values, format_)


def _of_most(name: str, cells: list[Cell], format_: str, style: Style, loose: Proposal) -> Proposal:
    """The type that nearly all cells fit, so that the rest are held back. Where that is a guess, a note on `loose`."""
    for fitting in _likenesses(name, cells, style):
        most = [cell for cell, fits in zip(cells, fitting, strict=True) if fits]
        odd = [text for (_, text), fits in zip(cells, fitting, strict=True) if not fits]
        if not 0 < len(odd) < len(most):
            continue
        found = _of_all(name, {tag for tag, _ in most}, most, format_, style)
        if found.type in ("string", "any"):
            return loose._replace(note=found.note)
        values = found.read(odd, Dialect(style.point, style.thousands))
        unread = list(compress(odd, values.is_null()))
        meant = [text for text in odd if _may_be_meant(text, found.type)]
        if meant or len(most) < _NEARLY_ALL * len(cells):
            blamed = (meant or unread or odd)[0]
            loss = "such rows would be held back" if blamed in unread else "it would lose its spelling"
            return loose._replace(note=f"mostly {found.type}, but not {blamed[:30]}; with that type, {loss}")
        if unread:
            return found._replace(note=f"holds back {len(unread):,} of the sample's rows, as for {unread[0][:30]}")
        return found
    return loose


def _may_be_meant(text: str, type_: str) -> bool:
    """Whether an odd value is likelier to be part of the data than a slip."""
    return type_ == "bool" or text in _NO_VALUE or (type_ == "int" and bool(_PART_NUMBER.fullmatch(text)))


def _likenesses(name: str, cells: list[Cell], style: Style) -> Iterator[list[bool]]:
    """For each kind of value, which cells are of it."""
    texts = [text for _, text in cells]
    yield [tag != "s" for tag, _ in cells]
    yield [text.lower() in _BOOLS for text in texts]
    yield [bool(style.parts(text)) for text in texts]
    yield dates_among(name, texts)


def _of_text(name: str, values: list[str], style: Style, is_untyped: bool) -> Proposal:
    """Where a format has numbers of its own, a text is taken for one only if it looks like money."""
    if not values:
        return Proposal("string", note="the sample has no value for it")
    if is_untyped and {value.lower() for value in values} <= _BOOLS:
        return Proposal("bool")
    if dated := date_type(name, values):
        return dated
    number = None if _CODE.search(name) else number_type(name, values, style)
    if number and (is_untyped or is_money(name, number)):
        return number
    if all(value.isdigit() for value in values):
        return Proposal("string", note="a code: as text it keeps its digits")
    return Proposal("string")


def _of_typed(name: str, tags: str, values: list[str], format_: str) -> Proposal:
    if set(tags) <= set("ifd"):
        number = number_type(name, values, Style(), longest=18)
        if number and ("f" not in tags or is_money(name, number) or number.type == "float"):
            return number
        if "f" in tags and (format_ != "xlsx" or number) and all(map(_is_float, values)):
            return Proposal("float")
        return Proposal("int" if tags == "i" and all(abs(int(value)) < 2**63 for value in values) else "any")
    if format_ == "xlsx" and tags == "T" and all(value.endswith(" 00:00:00") for value in values):
        return Proposal("date")
    return Proposal(_NATIVE.get(tags, "string" if format_ == "xlsx" else "any"))


def _is_float(text: str) -> bool:
    if text.lstrip("-").isdigit():
        return abs(float(text)) < 2**53
    return "e" not in text.lower() or abs(float(text)) < 1e308
