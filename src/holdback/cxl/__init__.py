"""CXL, the expression language.

`syntax` parses it, `lowering` and `builtins` check it and turn it into the steps of `machine`, which run on columns.
"""

from holdback.cxl.expression import Expression, compile_call, compile_expression
from holdback.cxl.machine.run import READ, READ_SEPARATOR
from holdback.cxl.modules import Modules
from holdback.cxl.predicate import Conjunct, split_predicate
from holdback.cxl.program import Program, compile_program
from holdback.cxl.scope import Scope, Variable
from holdback.cxl.stage import ELEMENT, Outcome, Stage
from holdback.cxl.totals import Totals, compile_rules, compile_totals
from holdback.cxl.windows import WindowCall

__all__ = [
    "ELEMENT", "READ", "READ_SEPARATOR",
    "Conjunct", "Expression", "Modules", "Outcome", "Program", "Scope", "Stage", "Totals", "Variable", "WindowCall",
    "compile_call", "compile_expression", "compile_program", "compile_rules", "compile_totals", "split_predicate",
]  # fmt: skip
