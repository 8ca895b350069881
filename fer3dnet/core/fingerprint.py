"""Hashes of the package's own code, so that a changed stage misses the cache by itself."""

import ast
import inspect
import os
from collections.abc import Collection, Iterator
from functools import cache
from pathlib import Path

import numpy as np

from fer3dnet.core.cache import digest

_PACKAGE = Path(__file__).parents[1]
_NOT_DATA = (".py", ".pyc", ".md", ".typed")


def _module_name(path: Path) -> str:
    parts = path.relative_to(_PACKAGE.parent).with_suffix("").parts
    return ".".join(parts).removesuffix(".__init__")


_PATHS = {_module_name(path): path for path in _PACKAGE.rglob("[!.]*.py")}
# Read at once: an edit made during a run must not be credited with the old code's results.
_SOURCES = {name: path.read_bytes() for name, path in _PATHS.items()}


@cache
def code_fingerprint(module_name: str) -> str:
    """Hash a module, every fer3dnet module that it imports, and the data files beside them.

    Imports count at any depth and inside functions. Comments, docstrings and layout do not count.
    """
    reached, pending = set(), {module_name}
    while pending:
        reached.add(name := pending.pop())
        pending |= _parsed(name)[1] - reached
    return _fingerprint(reached)


def class_fingerprint(cls: type) -> str:
    """Hash the code of a class and its bases: ours by `code_fingerprint`, and others by file.

    A class that has no file, as in a notebook, gets a new hash each time that it is defined.
    """

    def of_one(each: type) -> object:
        if each.__module__ in _SOURCES:
            return code_fingerprint(each.__module__)
        try:
            return Path(inspect.getfile(each)).read_bytes()
        except (OSError, TypeError):
            return os.getpid(), id(each)

    return digest(*map(of_one, cls.__mro__[:-1]))


def package_fingerprint() -> str:
    """Hash all of fer3dnet's modules and data files, in the manner of `code_fingerprint`."""
    return _fingerprint(_SOURCES)


def _fingerprint(names: Collection[str]) -> str:
    folders = sorted({_PATHS[name].parent for name in names})
    return digest(*(_parsed(name)[0] for name in sorted(names)), *map(_data_digest, folders))


@cache
def _parsed(name: str) -> tuple[str, frozenset[str]]:
    """Return the hash of a module's syntax tree, and the package's modules that it imports."""
    tree, imported = ast.parse(_SOURCES[name]), set[str]()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            imported.update(_imported(node, name))
        elif isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            node.body = node.body[1:] if ast.get_docstring(node, clean=False) else node.body
    return digest(name, ast.dump(tree)), frozenset(imported & _SOURCES.keys())


def _imported(node: ast.Import | ast.ImportFrom, importer: str) -> Iterator[str]:
    """Yield every name in an import statement that could be a module's."""
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
        return
    above = [_module_name(_PATHS[importer].parents[node.level - 1])] if node.level else []
    yield (source := ".".join(filter(None, [*above, node.module])))
    yield from (f"{source}.{alias.name}" for alias in node.names)


@cache
def _data_digest(folder: Path) -> str:
    files = [path for path in folder.glob("[!.]*[!~]") if path.is_file()]
    data = sorted(path for path in files if path.suffix not in _NOT_DATA)
    return digest([path.name for path in data], *(np.fromfile(path, np.uint8) for path in data))
