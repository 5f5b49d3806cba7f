"""Values: their types, how columns hold them, and their text."""

from holdback.values import decimals
from holdback.values.aggregators import aggregator
from holdback.values.binding import bind
from holdback.values.boxes import box, holds, kind_of, unbox
from holdback.values.conversion import convert, text, unify
from holdback.values.hidden import CATEGORY, DETAIL, EXTRAS, FIELD, FILE, LINE, PREFIX, VALUE, Sifted, hidden
from holdback.values.keys import comparable, group_key, unkeyable
from holdback.values.objects import box_value, from_python, literal, to_python, type_of, unbox_value
from holdback.values.states import Aggregator
from holdback.values.types import (
    ANY,
    ARRAY,
    BOOL,
    BOXED,
    CONTAINERS,
    DATE,
    DATES,
    DATETIME,
    DECIMAL,
    FLOAT,
    INT,
    MAP,
    MAX_SCALE,
    MAX_WHOLE_DIGITS,
    NULL,
    NUMBERS,
    STRING,
    Columns,
    Kind,
    Type,
)

__all__ = [
    "ANY", "ARRAY", "BOOL", "BOXED", "CATEGORY", "CONTAINERS", "DATE", "DATES", "DATETIME", "DECIMAL", "DETAIL",
    "EXTRAS", "FIELD", "FILE", "FLOAT", "INT", "LINE", "MAP", "MAX_SCALE", "MAX_WHOLE_DIGITS", "NULL", "NUMBERS",
    "PREFIX", "STRING", "VALUE",
    "Aggregator", "Columns", "Kind", "Sifted", "Type",
    "aggregator", "bind", "box", "box_value", "comparable", "convert", "decimals", "from_python", "group_key", "hidden",
    "holds", "kind_of", "literal", "text", "to_python", "type_of", "unbox", "unbox_value", "unify", "unkeyable",
]  # fmt: skip
