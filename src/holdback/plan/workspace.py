"""The folder that holds a pipeline's modules, compositions and `clinker.toml`."""

import os
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from holdback.config import read_text
from holdback.cxl import Modules
from holdback.errors import Refused, did_you_mean

CATALOG_FILE = "clinker.toml"


class Resource(Struct, frozen=True):
    kind: str
    path: str
    access: str = "read"


class Catalog(Struct, frozen=True):
    rules_root: str | None = None
    rules: dict[str, str] = {}
    resources: dict[str, Any] = {}


class Workspace:
    def __init__(self, root: Path, rules_path: str | None) -> None:
        self.root = root
        self.catalog = _read_catalog(root / CATALOG_FILE)
        overrides = {name: Path(path) for name, path in self.catalog.rules.items()}
        self.modules = Modules(Path(rules_path or self.catalog.rules_root or "rules"), root, overrides)

    def composition(self, use: str, folder: Path) -> Path:
        for path in (folder / use, self.root / use):
            if os.path.isfile(path):  # noqa: PTH113 (it does not raise on a name that is too long)
                return path
        name = Path(use).name
        found = sorted(folder / name for folder, _, names in self.root.walk() if name in names)
        if len(found) != 1:
            fault = f"there is {'more than one' if found else 'no'} file `{use}` under {self.root.resolve()}"
            raise Refused(fault, code="E103", at=use, remedy="give its path from the calling file's folder")
        return found[0]

    def resource(self, name: str) -> Path:
        resources = self.catalog.resources
        if name not in resources:
            fault = f"{CATALOG_FILE} has no `[catalog.resources.{name}]`"
            raise Refused(fault, code="E103", at=name, remedy=did_you_mean(name, resources))
        remedy = 'give it kind = "file", a path, and access = "read"'
        try:
            resource = msgspec.convert(resources[name], Resource)
        except msgspec.ValidationError as error:
            raise Refused(f"the resource `{name}` is not valid: {error}", code="E103", at=name, remedy=remedy) from None
        path = (self.root / resource.path).absolute()
        if resource.kind != "file" or "read" not in resource.access or not path.is_file():
            raise Refused(f"the resource `{name}` is not a file that can be read", code="E103", at=name, remedy=remedy)
        return path


def _read_catalog(path: Path) -> Catalog:
    if not path.exists():
        return Catalog()
    try:
        return msgspec.convert(msgspec.toml.decode(read_text(path)).get("catalog", {}), Catalog)
    except msgspec.MsgspecError as error:
        raise Refused(f"{path} is not valid: {error}", remedy="correct it, or move it away") from None
