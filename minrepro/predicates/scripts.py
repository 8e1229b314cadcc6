"""Adding the line or two with which a script shows its own failure."""

import ast

from minrepro.launch.nodes import changed, statements, walk


def names_in(tree: ast.AST) -> set[str]:
    bound = {(node.asname or node.name).partition(".")[0] for node in walk(tree) if isinstance(node, ast.alias)}
    return bound | {getattr(node, "id", None) or getattr(node, "name", "") for node in walk(tree)}


def with_lines(tree: ast.Module, *, imports: str = "", first: str = "", last: str = "") -> ast.Module:
    """`imports` and `first` go after the script's leading imports, and so after the variables that they read."""
    is_import = [isinstance(statement, ast.Import | ast.ImportFrom) for statement in tree.body]
    frameworks = (n for n, s in enumerate(tree.body) if is_import[n] and names_in(s) - {"", "os", "sys"})
    at = max(frameworks, default=-1) + 1
    present = {ast.unparse(statement) for statement in tree.body[:at]}
    missing = [statement for statement in statements(imports) if ast.unparse(statement) not in present]
    return changed(tree, body=[*tree.body[:at], *missing, *statements(first), *tree.body[at:], *statements(last)])
