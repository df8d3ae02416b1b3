"""A Python file as its top-level statements, without the words that are meant for people."""

import ast
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import NamedTuple

_REGISTRATIONS = {"register_model", "register_method", "register_input", "register_corruption"}
# Any other decorator may enter what it decorates into a table, where no name leads to it.
_PLAIN_DECORATORS = {"dataclass", "cache", "lru_cache", "contextmanager", "overload", "no_grad", "script"}
# Any other call may change more than the name that takes its value.
_PLAIN_CALLS = {"Study", "Recipe", "dict", "range"}
_MESSAGES = {"print", "warn", "debug", "info", "warning", "error"}


class Import(NamedTuple):
    """`name` from `module`, which has `level` leading dots. The name "*" is all of it, and "" none."""

    level: int
    module: str
    name: str


@dataclass(eq=False)
class Statement:
    """One top-level statement, and what it mentions."""

    node: ast.stmt

    @cached_property
    def nodes(self) -> list[ast.AST]:
        return list(ast.walk(_WithoutProse().visit(self.node) or ast.Pass()))

    @cached_property
    def text(self) -> str:
        return ast.dump(self.nodes[0])

    @cached_property
    def names(self) -> set[str]:
        return {node.id for node in self.nodes if isinstance(node, ast.Name)}

    @cached_property
    def attributes(self) -> set[str]:
        return {node.attr for node in self.nodes if isinstance(node, ast.Attribute)}

    @cached_property
    def strings(self) -> set[str]:
        return {n.value for n in self.nodes if isinstance(n, ast.Constant) and isinstance(n.value, str)}

    @cached_property
    def imports(self) -> list[Import]:
        return [each for node in self.nodes for each in _imports(node)]


@dataclass
class SourceFile:
    """The `statements` of a file. `definitions` only bind a name, and `effects` may do more when it runs."""

    statements: list[Statement] = field(default_factory=list)
    definitions: dict[str, list[Statement]] = field(default_factory=lambda: defaultdict(list))
    effects: list[Statement] = field(default_factory=list)
    imports: list[Import] = field(default_factory=list)

    def add(self, node: ast.stmt) -> None:
        self.statements.append(statement := Statement(node))
        names = _bound_names(node)
        for name in names:
            self.definitions[name].append(statement)
        if not names or "*" in names:
            self.effects.append(statement)
        self.imports += _imports(node)


@lru_cache(maxsize=1024)
def parse_source(source: bytes) -> SourceFile:
    file = SourceFile()
    try:
        body = ast.parse(source).body
    except (SyntaxError, ValueError):  # a module that is named but never loaded
        body = [ast.Expr(ast.Constant(source))]
    for node in body:
        if isinstance(node, ast.Import):
            for alias in node.names:
                file.add(ast.Import([alias]))
        elif isinstance(node, ast.ImportFrom):
            for alias in node.names:
                file.add(ast.ImportFrom(node.module, [alias], node.level))
        elif not _is_docstring(node) and not _is_main_block(node) and not _only_registers(node):
            file.add(node)
    return file


def sees_subclasses(node: ast.stmt) -> bool:
    """Whether `node` is a class that may enter its subclasses into a table, where no name leads to them."""
    return isinstance(node, ast.ClassDef) and (
        any(getattr(each, "name", "") == "__init_subclass__" for each in node.body)
        or any(each.arg == "metaclass" and _called(each.value) != "ABCMeta" for each in node.keywords)
    )


def _bound_names(node: ast.stmt) -> list[str]:
    """The names that `node` binds, if that is all it does."""
    match node:
        case ast.Import([alias]) | ast.ImportFrom(_, [alias]):
            return [alias.asname or alias.name.partition(".")[0]]
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            plain = all(_called(each) in _PLAIN_DECORATORS | _REGISTRATIONS for each in node.decorator_list)
            return [node.name] if plain and not sees_subclasses(node) else []
        case ast.Assign([ast.Name(name)]) | ast.AnnAssign(ast.Name(name)):
            calls = {_called(each) for each in ast.walk(node) if isinstance(each, ast.Call)}
            return [name] if calls <= _PLAIN_CALLS else []
    return []


def _imports(node: ast.AST) -> list[Import]:
    if isinstance(node, ast.Import):
        return [Import(0, alias.name, "*") for alias in node.names]
    if isinstance(node, ast.ImportFrom):
        return [Import(node.level, node.module or "", alias.name) for alias in node.names]
    return []


def _called(node: ast.AST) -> str:
    """The last name of what is called: `info` in `log.info(...)`."""
    return (
        _called(node.func) if isinstance(node, ast.Call) else getattr(node, "attr", getattr(node, "id", ""))
    )


def _is_docstring(node: ast.AST) -> bool:
    return isinstance(node, ast.Expr) and isinstance(getattr(node.value, "value", None), str)


def _is_main_block(node: ast.stmt) -> bool:
    return isinstance(node, ast.If) and not node.orelse and ast.unparse(node.test) == "__name__ == '__main__'"


def _only_registers(node: ast.stmt) -> bool:
    """Whether `node` registers a definition that stands elsewhere, and makes none of its own."""
    if not isinstance(node, ast.Expr) or _called(node.value) not in _REGISTRATIONS:
        return False
    calls = {_called(each) for each in ast.walk(node) if isinstance(each, ast.Call | ast.Lambda)}
    return calls <= {*_REGISTRATIONS, "Recipe"}


class _WithoutProse(ast.NodeTransformer):
    """Drops docstrings, the wording of messages, and registrations, whose facts reach a key by value."""

    in_message = False

    def visit(self, node: ast.AST) -> ast.AST | None:
        if _is_docstring(node) or isinstance(node, ast.Pass):
            return None
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            node.decorator_list = [d for d in node.decorator_list if _called(d) not in _REGISTRATIONS]
        elif isinstance(node, ast.Assert):
            node.msg = None
        elif isinstance(node, ast.Raise) and isinstance(node.exc, ast.Call):
            node.exc = node.exc.func
        elif self.in_message and isinstance(node, ast.Constant) and isinstance(node.value, str):
            return None
        outer = self.in_message
        self.in_message |= isinstance(node, ast.Expr) and _called(node.value) in _MESSAGES
        self.generic_visit(node)
        self.in_message = outer
        return node
