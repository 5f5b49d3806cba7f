"""How a file writes its numbers, and which type holds a column of them."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from holdback.starting.init.sample import Option, Proposal, Sample
from holdback.values import MAX_SCALE, MAX_WHOLE_DIGITS

_MONEY = re.compile(
    r"price|amount|cost|balance|salary|revenue|preis|betrag|montant|prix|importe|(?<![a-z])fee", re.IGNORECASE
)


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


def find_style(sample: Sample, columns: Sequence[list[str]]) -> Style:
    """The one that reads the most columns. Its separators are added to the sample's options."""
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


def number_type(name: str, values: list[str], style: Style, longest: int = 15) -> Proposal | None:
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


def is_money(name: str, number: Proposal) -> bool:
    return number.type == "decimal" and bool(number.keys or _MONEY.search(name))
