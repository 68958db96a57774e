"""Sees through renamed imports, so that `import sys as s` hides nothing."""

import re

from tree_sitter import Node

from rebut_verifier.change import syntax

DOTTED = re.compile(r"[\w.]+")
LOADED = re.compile(r"""(?:await )?(?:require|import|__import__|[\w.]*import_module)\(["']([^"']+)["']\)""")


class Aliases:
    def __init__(self, root: Node | None) -> None:
        self.origins: dict[str, str] = {}
        for node in syntax.walk(root):
            if source := node.type == "import_statement" and node.child_by_field_name("source"):
                self.origins |= dict.fromkeys(syntax.names(node), str(syntax.scalar(source)))
            elif node.type in ("import_statement", "import_from_statement"):
                module = syntax.text(node.child_by_field_name("module_name"))
                for name in node.children_by_field_name("name"):
                    origin, _, alias = syntax.text(name).partition(" as ")
                    self.origins[alias or origin] = f"{module}.{origin}".lstrip(".")
            elif (pair := syntax.binding(node)) and pair[0].type == "identifier":
                value = syntax.text(pair[1])
                if LOADED.fullmatch(value) or (DOTTED.fullmatch(value) and value.partition(".")[0] in self.origins):
                    self.origins[syntax.text(pair[0])] = self.resolve(value)

    def resolve(self, name: str) -> str:
        """A dotted name as it would be spelt from its module."""
        first, dot, rest = LOADED.sub(r"\1", name).partition(".")
        return self.origins.get(first, first) + dot + rest
