"""The docstrings of fields, read when a schema is made. Pydantic would read them on import, at a tenth of start-up."""

import ast
import inspect
import linecache
import sys
from functools import cache
from itertools import pairwise
from typing import Any

from pydantic import BaseModel


def describe_fields(schema: dict[str, Any], model: type[BaseModel]) -> None:
    """Describes each property of a model's JSON Schema by the docstring under its field."""
    for name, field in model.model_fields.items():
        owner = next(base for base in model.__mro__ if name in inspect.get_annotations(base))
        if words := _docstrings(owner.__module__).get((owner.__name__, name)):
            schema["properties"].get(field.alias or name, {}).setdefault("description", words)


@cache
def _docstrings(module: str) -> dict[tuple[str, str], str]:
    """By class and field. A module with no file, such as an interactive one, has none."""
    found = {}
    for kind in ast.parse("".join(linecache.getlines(getattr(sys.modules[module], "__file__", "")))).body:
        for pair in pairwise(kind.body) if isinstance(kind, ast.ClassDef) else ():
            match kind, *pair:
                case ast.ClassDef(name=owner), ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(words))):
                    found[owner, name] = inspect.cleandoc(words)
    return found
