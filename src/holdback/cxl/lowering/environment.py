"""The names that are bound at some point of a program."""

from collections.abc import Iterator, Mapping

from msgspec import Struct
from msgspec.structs import replace

from holdback.cxl.lowering.value import Value
from holdback.cxl.modules import Module
from holdback.cxl.syntax.source import Source
from holdback.cxl.syntax.tree import Node


class Binding(Struct, frozen=True, eq=False):
    name: str
    value: Value
    owner: object  # the lowering whose steps compute `value`; any other has to start from the definition
    definition: tuple[Node, Environment] | None = None  # a `let` has one
    reads: frozenset[str] = frozenset()  # the columns behind it; without any, it is the same for every row


class Environment(Struct, frozen=True):
    source: Source
    imports: Mapping[str, Module]
    module: Module | None = None  # inside one, there are no columns and no variables
    innermost: tuple[Binding, Environment] | None = None  # linked, so that a `let` copies nothing

    @classmethod
    def of(cls, module: Module) -> Environment:
        return cls(module.source, module.imports, module)

    def including(self, binding: Binding) -> Environment:
        return replace(self, innermost=(binding, self))

    def bindings(self) -> Iterator[Binding]:
        link = self.innermost
        while link:
            yield link[0]
            link = link[1].innermost

    def find(self, name: str) -> Binding | None:
        return next((binding for binding in self.bindings() if binding.name == name), None)
