"""Modules: files of constants and functions that programs share through `use`."""

from collections.abc import Iterator, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

from msgspec import Struct

from holdback.config import read_text
from holdback.config.yaml import MAX_FILE_BYTES
from holdback.cxl.syntax import tree
from holdback.cxl.syntax.parser import parse_script
from holdback.cxl.syntax.source import SYNTAX, UNKNOWN_NAME, Source, quoted
from holdback.errors import did_you_mean

MAX_TOTAL_BYTES = 16 * 2**20
MAX_MODULES = 64
MAX_LEVELS = 32

type Definition = tree.Let | tree.Function


class Module(Struct, frozen=True):
    name: str
    source: Source
    imports: Mapping[str, Module]
    members: Mapping[str, Definition]
    levels: int  # of imports, its own included


class Modules:
    """Finds, checks and caches the modules of one pipeline."""

    def __init__(self, root: Path, workspace: Path, overrides: Mapping[str, Path]) -> None:
        self.root = root
        self.workspace = workspace
        self.overrides = overrides
        self.paths: list[Path] = []  # the files read so far
        self._loaded: dict[str, Module] = {}
        self._bytes = 0

    def imported(self, uses: Sequence[tree.Use], source: Source, chain: tuple[str, ...] = ()) -> dict[str, Module]:
        """The modules that these `use` lines name, by alias. `chain` is the modules that are being loaded."""
        modules: dict[str, Module] = {}
        for use in uses:
            if use.alias in modules:
                message = f"the alias {quoted(use.alias)} is used twice"
                raise source.refusal(use.at, UNKNOWN_NAME, message, "give one of the modules another name with `as`")
            if use.module in chain:
                message = "modules use each other in a cycle: " + " → ".join([*chain, use.module])
                raise source.refusal(use.at, UNKNOWN_NAME, message, "move what they share into a module of its own")
            known = self._loaded.get(use.module)
            if len(chain) + (known.levels if known else 1) > MAX_LEVELS:
                message = f"modules use each other more than {MAX_LEVELS} levels deep"
                raise source.refusal(use.at, UNKNOWN_NAME, message, "merge some of them")
            modules[use.alias] = self._loaded[use.module] = known or self._load(use, source, chain)
        return modules

    def _load(self, use: tree.Use, user: Source, chain: tuple[str, ...]) -> Module:
        source = self._read(use, user)
        script = parse_script(source, MAX_FILE_BYTES)
        imports = self.imported(script.uses, source, (*chain, use.module))
        levels = 1 + max((module.levels for module in imports.values()), default=0)
        module = Module(use.module, source, imports, _members(script, source), levels)
        _check_references(module)
        return module

    def _read(self, use: tree.Use, user: Source) -> Source:
        path = self.workspace / self.overrides.get(use.module, self.root / f"{use.module.replace('.', '/')}.cxl")
        if not path.resolve().is_relative_to(self.workspace.resolve()):
            message = f"the module {quoted(use.module)} is outside the workspace, at {path}"
            raise user.refusal(use.at, UNKNOWN_NAME, message, f"keep the rules under {self.workspace}")
        text = read_text(path, at=user.place(use.at), code=UNKNOWN_NAME)
        self.paths.append(path)
        self._bytes += len(text.encode())
        if len(self.paths) > MAX_MODULES or self._bytes > MAX_TOTAL_BYTES:
            message = f"a pipeline may use at most {MAX_MODULES} modules, of 16 MiB in all"
            raise user.refusal(use.at, UNKNOWN_NAME, message, "merge some of them, or drop those it does not need")
        return Source(text, str(path))


def _members(script: tree.Script, source: Source) -> dict[str, Definition]:
    members: dict[str, Definition] = {}
    for statement in script.statements:
        if not isinstance(statement, tree.Let | tree.Function):
            message = "a module holds only `use`, `let` and `fn`"
            raise source.refusal(statement.at, SYNTAX, message, "move this statement into a transform")
        if statement.name in members:
            raise source.refusal(statement.at, UNKNOWN_NAME, f"{quoted(statement.name)} is defined twice", "rename one")
        if isinstance(statement, tree.Function) and len(set(statement.parameters)) < len(statement.parameters):
            message = f"{quoted(statement.name)} repeats a parameter"
            raise source.refusal(statement.at, UNKNOWN_NAME, message, "rename one")
        members[statement.name] = statement
    return members


def _check_references(module: Module) -> None:
    """Refuses unknown names and recursion, even in members that no program uses yet."""
    graph = {name: set(_references(module, member)) for name, member in module.members.items()}
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        cycle = error.args[1][::-1]
        message = "a definition depends on itself, in a cycle: " + " → ".join(cycle[:20])
        at = module.members[cycle[0]].at
        raise module.source.refusal(at, UNKNOWN_NAME, message, "CXL has no recursion: write it out") from None


def _references(module: Module, member: Definition) -> Iterator[str]:
    nodes = list(tree.walk(member.value))
    parameters = member.parameters if isinstance(member, tree.Function) else ()
    local = {"it", *parameters, *(node.name for node in nodes if isinstance(node, tree.Comprehension))}
    for node in nodes:
        if not isinstance(node, tree.Name) or (name := node.parts[0]) in local:
            continue
        if name in module.imports and (name not in module.members or len(node.parts) > 1):
            continue
        if name in module.members:
            yield name
        else:
            message = f"{quoted(name)} is not a parameter, constant or import of the module `{module.name}`"
            raise module.source.refusal(node.at, UNKNOWN_NAME, message, did_you_mean(name, [*local, *module.members]))
