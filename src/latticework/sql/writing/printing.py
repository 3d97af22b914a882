"""Prints sqlglot's tree as a person would write it."""

from latticework.sql.syntax import exp


def spelt(template: str, *operands: exp.Expr) -> exp.Expr:
    """Make a node that is printed as `template.format(*operands)`. Until then, its operands stay part of the tree."""
    node = exp.Anonymous(this=template, expressions=list(operands))
    node.meta["is_template"] = True
    return node


def print_sql(tree: exp.Expr, dialect: str) -> str:
    def text(node: exp.Expr) -> str:
        return node.sql(dialect, normalize_functions="lower", copy=False, comments=False)

    for node in reversed(list(tree.walk())):  # from the leaves up
        if isinstance(node, exp.Anonymous) and node.meta.get("is_template"):
            node.replace(exp.Var(this=node.name.format(*map(text, node.expressions))))
        elif isinstance(node, exp.NEQ):
            node.replace(exp.Var(this=f"{text(node.this)} != {text(node.expression)}"))
        elif isinstance(node, exp.Not) and isinstance(node.this, exp.In):
            left = text(node.this.this)
            node.replace(exp.Var(this=f"{left} NOT{text(node.this).removeprefix(left)}"))
    return text(tree)
