"""What the statements of a transform and of an aggregate have in common."""

from contextlib import nullcontext

from holdback.cxl.lowering.environment import Environment
from holdback.cxl.lowering.lowering import Lowering
from holdback.cxl.machine.steps import Keep
from holdback.cxl.scope import Scope
from holdback.cxl.syntax import tree
from holdback.cxl.syntax.parser import parse_script
from holdback.cxl.syntax.source import Source
from holdback.logs import LEVELS


def parse_program(source: Source, scope: Scope) -> tuple[tuple[tree.Node, ...], Environment]:
    """A program's statements, and the names that its first one can use."""
    script = parse_script(source)
    return script.statements, Environment(source, scope.modules.imported(script.uses, source))


def lower_plain(lowering: Lowering, node: tree.Node, env: Environment) -> None:
    """A `filter`, a `trace` or a bare expression. An `fn` outside a module means nothing."""
    build = lowering.build
    with lowering.statement():
        match node:
            case tree.Filter():
                kept = build.name(lowering.condition(node.condition, env).is_true())
                build.steps.append(Keep(kept))
            case tree.Trace(guard=guard):
                with build.only_if(lowering.test(guard, env).is_true()) if guard else nullcontext():
                    build.log(LEVELS[node.level], lowering.lower(node.message, env).text().fill_null("null"))
            case tree.Evaluate():
                lowering.lower(node.value, env)
                if not isinstance(node.value, tree.Call):  # which may be there to log, or to fail the row
                    remedy = "if it continues the line above, join the two; to keep it, write `emit name = …`"
                    env.source.warn(node.at, "this value is not used", remedy)
