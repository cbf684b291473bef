"""Reads, writes and walks JSON files, looking inside strings that hold JSON."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

Json: TypeAlias = Any
# None is the step from a string into the JSON that it holds.
Steps: TypeAlias = tuple[str | int | None, ...]


class Problem(NamedTuple):
    """A failed check. Checks are named so that two files' failures can be compared."""

    check: str
    detail: str


class Node(NamedTuple):
    """A value, the way to it, and the objects around it, outermost first."""

    steps: Steps
    value: Json
    owners: tuple[dict[str, Json], ...]

    @property
    def pointer(self) -> str:
        return "".join("/$" if step is None else f"/{step}" for step in self.steps)


def load(path: Path) -> Json:
    """Gives JSON Lines as a list, so that both framings are checked alike."""
    text = path.read_text(encoding="utf-8-sig")
    if path.suffix == ".jsonl":
        # Not splitlines(), which also splits on a raw U+2028 inside a string.
        return [json.loads(line, object_pairs_hook=_distinct) for line in text.split("\n") if line.strip()]
    return json.loads(text, object_pairs_hook=_distinct)


def _distinct(members: list[tuple[str, Json]]) -> dict[str, Json]:
    if len(value := dict(members)) < len(members):
        raise ValueError("an object repeats a key")
    return value


def save(path: Path, document: Json) -> None:
    records = document if path.suffix == ".jsonl" else [document]
    path.write_text("".join(json.dumps(record) + "\n" for record in records), encoding="utf-8")


def embedded(value: Json) -> Json:
    """The object or array that a string holds, else None."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        try:
            return json.loads(value)
        except ValueError:
            return None
    return None


def find(document: Json, wanted: Callable[[Json], bool]) -> Iterator[Node]:
    """The outermost wanted values, in file order."""

    def visit(node: Node) -> Iterator[Node]:
        steps, value, owners = node
        if (inner := embedded(value)) is not None:
            yield from visit(Node((*steps, None), inner, owners))
        elif wanted(value):
            yield node
        elif isinstance(value, dict):
            for key, child in value.items():
                yield from visit(Node((*steps, key), child, (*owners, value)))
        elif isinstance(value, list):
            for index, child in enumerate(value):
                yield from visit(Node((*steps, index), child, owners))

    return visit(Node((), document, ()))


def strings(document: Json) -> Iterator[Node]:
    return find(document, lambda value: isinstance(value, str))


def holders(document: Json, *keys: str) -> list[Json]:
    """The outermost objects that have one of the keys."""
    found = find(document, lambda v: isinstance(v, dict) and any(key in v for key in keys))
    return [node.value for node in found]


def replaced(value: Json, steps: Steps, new: Json) -> Json:
    """A copy with one value replaced, encoded again at the depth where it was."""
    if not steps:
        return new
    step, rest = steps[0], steps[1:]
    if step is None:
        return json.dumps(replaced(json.loads(value), rest, new))
    copy = value.copy()
    copy[step] = replaced(value[step], rest, new)
    return copy
