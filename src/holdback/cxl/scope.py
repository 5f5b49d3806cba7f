"""What a piece of CXL can name."""

from collections.abc import Callable

from msgspec import Struct

from holdback.cxl.modules import Modules
from holdback.values import Columns, Type


class Variable(Struct, frozen=True):
    namespace: str
    name: str
    type: Type
    column: str  # the hidden column that holds it, which the caller adds to each batch


class Scope(Struct, frozen=True):
    columns: Columns  # in a Combine they are called "qualifier.column"
    variable: Callable[[str, str, bool], Variable]  # from a namespace, a name and whether it is written; may refuse
    modules: Modules
    qualifiers: tuple[str, ...] = ()  # a Combine's inputs
    source_inputs: frozenset[str] = frozenset()  # the inputs that `$source.<input>.<name>` may name
    unknown_column_code: str = "E203"  # for an unknown `qualifier.column`
