"""Finds the keys in a person's file that nothing would read, and the key that each was likely meant to be."""

import inspect
import re
from collections.abc import Iterable, Iterator, Mapping
from difflib import SequenceMatcher
from typing import Any, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from rebut_shared.wording import clip, one_line

Keys = tuple[str, ...]
"""The way from the top of a file to one key."""

ANY_NAME = "NAME"
SLIP = 0.85
"""From this likeness up, a name is a misspelling, and no name of its own."""


def likeness(name: str, other: str) -> float:
    """From 0 to 1. Case and punctuation do not count, and two letters that changed places hardly do."""
    name, other = (re.sub(r"[\W_]", "", each.lower()) for each in (name, other))
    is_swap = sorted(name) == sorted(other) and sum(map(str.__ne__, name, other)) == 2
    return max(SequenceMatcher(None, name, other).ratio(), SLIP * is_swap)


def closest(name: str, known: Iterable[str], least: float = 0.6) -> str | None:
    best = max(known, key=lambda other: likeness(name, other), default=None)
    return best if best and likeness(name, best) >= least else None


def table_in(annotation: Any) -> tuple[type[BaseModel], bool] | None:
    """The model that a field holds, and whether it holds several, under names of the writer's choosing."""
    if get_origin(annotation) is None and inspect.isclass(annotation) and issubclass(annotation, BaseModel):
        return annotation, False
    found = next(filter(None, map(table_in, get_args(annotation))), None)
    return (found[0], True) if found and get_origin(annotation) is dict else found


def stray_keys(document: Mapping[str, Any], *models: type[BaseModel]) -> list[str]:
    """A sentence for each key that none of the models takes where it stands."""
    fields = {name: field for model in models for name, field in model.model_fields.items()}
    strays = list(_strays(document, fields, (), ()))
    known = list(_every_key(fields, ())) if strays else []
    return [
        f"{_dotted(stray)} is not a known key.{_advice(stray[-1], table, known, value)}"
        for stray, table, value in strays
    ]


def _strays(
    table: Mapping[str, Any], fields: dict[str, FieldInfo], written: Keys, meant: Keys
) -> Iterator[tuple[Keys, Keys, Any]]:
    """Each stray key as it was written, with the table that it stands in and its value."""
    names = {spelling: name for name, field in fields.items() for spelling in (name, field.alias)}
    for key, value in table.items():
        if not (name := names.get(key)):
            yield (*written, key), meant, value
        elif isinstance(value, dict) and (inner := table_in(fields[name].annotation)):
            model, is_named = inner
            if not is_named:
                yield from _strays(value, model.model_fields, (*written, key), (*meant, name))
                continue
            for own, each in value.items():
                if isinstance(each, dict):
                    yield from _strays(each, model.model_fields, (*written, key, own), (*meant, name, ANY_NAME))
                else:
                    yield (*written, key, own), (*meant, name), each


def _every_key(fields: dict[str, FieldInfo], table: Keys) -> Iterator[Keys]:
    for name, field in fields.items():
        yield (*table, name)
        if inner := table_in(field.annotation):
            yield from _every_key(inner[0].model_fields, (*table, name, ANY_NAME) if inner[1] else (*table, name))


def _advice(key: str, table: Keys, known: list[Keys], value: Any) -> str:
    def fitness(keys: Keys) -> tuple[float, int, int]:
        near = max(likeness(key, keys[-1]), likeness("".join((*table, key)), "".join(keys)) if not table else 0)
        return near + 0.1 * (keys[:-1] == table), len(set(keys) & set(table)), -len(keys)

    *home, name = best = max(known, key=fitness)
    if fitness(best)[0] < 0.7:
        return ""
    if isinstance(value, dict):
        return f" Did you mean [{_dotted(best)}]?"
    if tuple(home) == table:
        return f" Did you mean {name}?"
    return f" Did you mean {name} {f'under [{_dotted(home)}]' if home else 'at the top, above every [table]'}?"


def _dotted(keys: Iterable[str]) -> str:
    return clip(one_line(".".join(keys)), 100)
