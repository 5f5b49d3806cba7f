"""A type for each field, which all the sampled values fit, or nearly all."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from holdback.starting.init.column_dates import date_type, dates_among
from holdback.starting.init.sample import Field, Option, Proposal, Sample
from holdback.values import MAX_SCALE, MAX_WHOLE_DIGITS

_NO_VALUE = {"NULL", "null", "N/A", "n/a", "#N/A", "NA", "NaN", "None", "-", "\\N"}
_MONEY = re.compile(
    r"price|amount|cost|balance|salary|revenue|preis|betrag|montant|prix|importe|(?<![a-z])fee", re.IGNORECASE
)
_CODE = re.compile(r"(?<![a-z])(zip|postal|post ?code|plz|(tele)?phone)", re.IGNORECASE)
_TEXT_FORMATS = ("csv", "xml", "fixed_width")
_NATIVE = {"b": "bool", "a": "array", "m": "map", "D": "date", "T": "date_time", "DT": "date_time"}
_BOOLS = {"true", "false", "yes", "no"}
_PART_NUMBER = re.compile(r"(?=.*[0-9])[+]?[\w/-]+")  # as 007 or 12A among whole numbers
_NEARLY_ALL = 0.9

type Cells = list[tuple[str, str]]  # each one's tag and text


class Style(NamedTuple):
    point: str = "."
    thousands: str | None = None

    def parts(self, text: str) -> tuple[str, str, str] | None:
        """A number's whole digits, fraction and exponent. With a leading zero or a plus sign, it is a code."""
        mark = {None: "(?!)", " ": "[ \xa0\u202f]"}.get(self.thousands) or re.escape(self.thousands or "")
        whole = rf"0|[1-9][0-9]*|[1-9][0-9]{{0,2}}(?:{mark}[0-9]{{3}})+"
        found = re.fullmatch(rf"-?({whole}|(?=.[0-9]))(?:[{self.point}]([0-9]+))?([eE][+-][0-9]{{1,2}})?", text)
        return found and (re.sub("[^0-9]", "", found[1]), found[2] or "", found[3] or "")


_POINT_STYLES = [Style(), Style(".", ","), Style(".", "'"), Style(".", " ")]
_COMMA_STYLES = [Style(","), Style(",", "."), Style(",", " ")]


def propose(sample: Sample) -> list[Proposal]:
    """Adds the options that the values call for to the sample's."""
    is_csv = sample.format == "csv"
    texts = [_texts(field) for field in sample.fields]
    style = _style(sample, [[one for one in values if one not in _NO_VALUE] for values in texts]) if is_csv else Style()
    proposals = [_proposal(field, sample.format, style, set()) for field in sample.fields]
    if is_csv and (markers := _NO_VALUE & set().union(*texts)):
        without = [_proposal(field, sample.format, style, markers) for field in sample.fields]
        # A marker would count in every column, and NA is also a country.
        if not any(
            markers.intersection(values) and one.type == "string" for values, one in zip(texts, without, strict=True)
        ):
            sample.options["null_values"] = Option(sorted(markers), "these stand for no value")
            return without
    return proposals


def _texts(field: Field) -> list[str]:
    return [text for box in field.boxes if box and (text := box[1:].strip())]


def _style(sample: Sample, columns: Sequence[list[str]]) -> Style:
    """The one that reads the most columns."""
    semicolons = sample.options["delimiter"].value == ";"
    styles = [Style(), *_COMMA_STYLES, *_POINT_STYLES[1:]] if semicolons else _POINT_STYLES + _COMMA_STYLES
    marked = [Counter(value for value in values if not value.lstrip("-").isdigit()) for values in columns]
    shares = {
        one: [sum(values[text] for text in values if one.parts(text)) / values.total() for values in marked if values]
        for one in styles
    }
    scores = {style: (shares[style].count(1), sum(share > 0.5 for share in shares[style])) for style in styles}
    best = max(styles, key=scores.__getitem__)
    in_doubt = any(scores[best]) and any(one.point != best.point and scores[one] == scores[best] for one in styles)
    if best != Style() or in_doubt:
        note = "check this: the sample would also fit the other separator" if in_doubt else ""
        sample.options["decimal_separator"] = Option(best.point, note)
    if best.thousands:
        sample.options["thousands_separator"] = Option(best.thousands)
    return best


def _proposal(field: Field, format_: str, style: Style, no_value: set[str]) -> Proposal:
    texts = [box[1:].strip() if box else "" for box in field.boxes]
    present = [
        (box[0], text) for box, text in zip(field.boxes, texts, strict=True) if box and text and text not in no_value
    ]
    tags = {tag for tag, _ in present} | {box[0] for box in field.boxes if box and box[0] in "am"}
    if format_ == "json" and tags - {"s"} and any(box and box[0] == "s" for box in field.boxes):
        found = Proposal("any")
    else:
        found = _of_all(field.name, tags, present, format_, style)
    if found.type in ("string", "any") and not found.note and not tags & {"a", "m"}:
        found = _of_most(field.name, present, format_, style, found)
    if found.type == "string":
        return found._replace(nullable=format_ not in ("csv", "xlsx") and None in field.boxes)
    return found._replace(nullable=found.type != "any" and len(present) < len(texts))


def _of_all(name: str, tags: set[str], cells: Cells, format_: str, style: Style) -> Proposal:
    values = list(dict.fromkeys(text for _, text in cells))
    if tags <= {"s"}:
        return _of_text(name, values, style, format_ in _TEXT_FORMATS)
    return _of_typed(name, "".join(sorted(tags)), values, format_)


def _of_most(name: str, cells: Cells, format_: str, style: Style, loose: Proposal) -> Proposal:
    """The type that nearly all cells fit, so that the rest are held back. Where that is a guess, a note on `loose`."""
    for fitting in _likenesses(name, cells, style):
        most = [cell for cell, fits in zip(cells, fitting, strict=True) if fits]
        odd = [text for (_, text), fits in zip(cells, fitting, strict=True) if not fits]
        if not 0 < len(odd) < len(most):
            continue
        found = _of_all(name, {tag for tag, _ in most}, most, format_, style)
        if found.type in ("string", "any"):
            return loose._replace(note=found.note)
        may_be_meant = found.type == "bool" or any(
            text in _NO_VALUE or (found.type == "int" and _PART_NUMBER.fullmatch(text)) for text in odd
        )
        if may_be_meant or len(most) < _NEARLY_ALL * len(cells):
            note = f"mostly {found.type}, but not {odd[0][:30]}; with that type, such rows would be held back"
            return loose._replace(note=note)
        return found._replace(note=f"holds back {len(odd):,} of the sample's rows, as for {odd[0][:30]}")
    return loose


def _likenesses(name: str, cells: Cells, style: Style) -> Iterator[list[bool]]:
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
    number = None if _CODE.search(name) else _number(name, values, style)
    if number and (is_untyped or _is_money(name, number)):
        return number
    if all(value.isdigit() for value in values):
        return Proposal("string", note="a code: as text it keeps its digits")
    return Proposal("string")


def _of_typed(name: str, tags: str, values: list[str], format_: str) -> Proposal:
    if set(tags) <= set("ifd"):
        number = _number(name, values, Style(), longest=18)
        if number and ("f" not in tags or _is_money(name, number) or number.type == "float"):
            return number
        if "f" in tags and (format_ != "xlsx" or number) and all(map(_is_float, values)):
            return Proposal("float")
        return Proposal("int" if tags == "i" and all(abs(int(value)) < 2**63 for value in values) else "any")
    if format_ == "xlsx" and tags == "T" and all(value.endswith(" 00:00:00") for value in values):
        return Proposal("date")
    return Proposal(_NATIVE.get(tags, "string" if format_ == "xlsx" else "any"))


def _is_float(text: str) -> bool:
    return (
        abs(float(text)) < 2**53 if text.lstrip("-").isdigit() else "e" not in text.lower() or abs(float(text)) < 1e308
    )


def _number(name: str, values: list[str], style: Style, longest: int = 15) -> Proposal | None:
    """A longer run of digits is a code, such as a card's number."""
    numbers = []
    for value in values:
        if (parts := style.parts(value)) is None:
            return None
        numbers.append(parts)
    wholes, fractions, exponents = zip(*numbers, strict=True)
    digits, places = max(map(len, wholes)), set(map(len, fractions))
    if any(exponents) or max(places) > MAX_SCALE:
        return Proposal("float") if digits <= longest else None
    if places == {0} and not _MONEY.search(name):
        return Proposal("int") if digits <= longest else None
    if digits > MAX_WHOLE_DIGITS:
        return None
    return Proposal("decimal", {"scale": 2} if max(places) == 2 else {})


def _is_money(name: str, number: Proposal) -> bool:
    return number.type == "decimal" and bool(number.keys or _MONEY.search(name))
