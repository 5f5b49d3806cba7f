"""What CXL's operators and methods mean, on Python's own values. An exception stands for a failed row."""

import calendar
import math
import operator
import re
from datetime import date, datetime, timedelta
from decimal import Decimal
from fractions import Fraction

WHITE_SPACE = "\t\n\v\f\r \x85\xa0\u2003\u2028\u3000"
NUMBERS = {int, float, Decimal}
ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_PLAIN = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}


def as_int(number):
    if not -(2**63) <= (whole := int(number)) < 2**63:
        raise OverflowError
    return whole


def scale(number):
    return max(-Decimal(number).as_tuple().exponent, 0)


def at_scale(exact, places):
    units = round(Fraction(exact) * 10**places)
    if abs(units) >= 10 ** (20 + places):
        raise OverflowError
    return Decimal(f"{units}e-{places}")


def arithmetic(symbol, a, b):
    types = {type(a), type(b)}
    if types == {str} and symbol == "+":
        return a + b
    if not types <= NUMBERS:
        return None
    if types == {float, Decimal}:
        raise ValueError
    if float in types:
        if symbol != "%":
            return _PLAIN[symbol](float(a), float(b))
        if b == 0 and isinstance(b, int):
            raise ZeroDivisionError
        return math.nan if b == 0 or math.isinf(a) else math.fmod(a, b)
    x, y = Fraction(a), Fraction(b)
    exact = x - int(x / y) * y if symbol == "%" else _PLAIN[symbol](x, y)
    if types == {int}:
        return as_int(exact)
    if symbol == "/":
        rounded, places = at_scale(exact, 18), range(max(scale(a) - scale(b), 0), 19)
        return at_scale(rounded, next(n for n in places if (Fraction(rounded) * 10**n).denominator == 1))
    return at_scale(exact, min(scale(a) + scale(b), 18) if symbol == "*" else max(scale(a), scale(b)))


def _comparable(a, b):
    types = {type(a), type(b)}
    if types == {int, float}:
        return float(a), float(b)
    return (a, b) if len(types) == 1 or types == {int, Decimal} else None


def equal(a, b):
    if type(a) is type(b) is list:
        return len(a) == len(b) and all(map(equal, a, b, strict=True))
    if type(a) is type(b) is dict:
        return a.keys() == b.keys() and all(equal(a[key], b[key]) for key in a)
    pair = _comparable(a, b)
    return bool(pair) and pair[0] == pair[1]


def order(symbol, a, b):
    if a is None or b is None:
        return None
    pair = _comparable(a, b)
    return bool(pair) and type(a) not in (bool, list, dict) and ORDERS[symbol](*pair)


def both(a, b):
    return False if a is False or b is False else None if a is None or b is None else True


def either(a, b):
    return True if a is True or b is True else None if a is None or b is None else False


def text(value):
    match value:
        case None:
            return ""
        case bool():
            return str(value).lower()
        case float() if not math.isfinite(value):
            return str(value).replace("nan", "NaN")
        case float() | Decimal():
            return format(value if isinstance(value, Decimal) else Decimal(repr(value)).normalize(), "f")
        case datetime():
            return value.isoformat(" ").removesuffix("000")
        case list():
            return f"[{', '.join(map(text, value))}]"
        case dict():
            return "{" + ", ".join(f"{key}: {text(item)}" for key, item in value.items()) + "}"
    return str(value)


def keeping_type(change):
    def changed(number):
        if isinstance(number, Decimal):
            return at_scale(change(Fraction(number)), scale(number))
        return change(number) if isinstance(number, float) else as_int(change(number))

    return changed


def whole(change):
    return lambda n: at_scale(change(Fraction(n)), 0) if isinstance(n, Decimal) else as_int(change(n))


def rounded(number, digits):
    if isinstance(number, int):
        return number
    if isinstance(number, Decimal):
        return at_scale(number, min(max(digits, 0), scale(number)))
    scaled = number * (factor := float(f"1e{digits}"))
    if math.isfinite(scaled):
        scaled = math.copysign(math.floor(abs(Fraction(scaled)) + Fraction(1, 2)), scaled)
    return scaled / factor


def substring(string, start, length):
    rest = string[max(start or 0, 0) :]
    return rest if length is None or length < 0 else rest[:length]


def split(string, separator):
    return string.split(separator) if separator else ["", *string, ""]


def _spelled(value, pattern):
    if not (isinstance(value, str) and re.fullmatch(pattern, value, re.IGNORECASE | re.ASCII)):
        raise ValueError
    return value


def to_int(value):
    return as_int(value if isinstance(value, int | float | Decimal) else _spelled(value, r"[+-]?\d+"))


def to_float(value):
    if type(value) in NUMBERS:
        return float(value)
    return float(_spelled(value, r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity|nan)"))


def to_decimal(value):
    if type(value) in NUMBERS:
        number = Decimal(text(value))
        return at_scale(number, min(scale(number), 18)) if number.is_finite() else _spelled(None, "")
    digits = r"(\d_*)"
    number = Decimal(_spelled(value, rf"[+-]?({digits}+\.?{digits}*|\.{digits}+)(e[+-]?\d+)?").replace("_", ""))
    if (result := at_scale(number, min(scale(number), 18))) != number:
        raise ValueError
    return result


def to_bool(value):
    if isinstance(value, int):
        return value != 0
    return _spelled(value, "true|yes|1|false|no|0").lower() in ("true", "yes", "1")


def day_of(moment):
    return date(moment.year, moment.month, moment.day)


def to_date(value):
    if isinstance(value, date):
        return day_of(value)
    return date(*map(int, _spelled(value, r"\s*\d{4}-\s*\d\d?-\s*\d\d?\s*").split("-")))


def to_datetime(value):
    if isinstance(value, date):
        return value if isinstance(value, datetime) else datetime(value.year, value.month, value.day)
    clock, _, fraction = (
        _spelled(value, r"\s*\d{4}-\d\d?-\d\d?(?-i:T)\d\d?:\d\d?:\d\d?(\.\d+)?\s*").strip().partition(".")
    )
    return datetime(*map(int, re.split("[-T:]", clock)), int(fraction[:6].ljust(6, "0")))


def add_days(moment, count):
    inside = 1 <= moment.toordinal() + count <= date.max.toordinal()
    return moment + timedelta(count) if inside else None


def add_months(moment, count):
    year, month = divmod(moment.year * 12 + moment.month - 1 + count, 12)
    if not 1 <= year <= 9999:
        return None
    return moment.replace(year, month + 1, min(moment.day, calendar.monthrange(year, month + 1)[1]))


def diff_months(a, b):
    if day_of(a) < day_of(b):
        return -diff_months(b, a)
    return (a.year - b.year) * 12 + a.month - b.month - (a.day < b.day)
