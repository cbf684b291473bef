"""Gives sanitized JSON the Python types of the original, and shares with it whatever did not change.

The result always has the content of the sanitized JSON. The original lends only types.
"""

import base64
import contextlib
import copy
import dataclasses
import json
import sys
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping
from typing import Any, get_type_hints

from ._values import SEQUENCES, is_model, is_record, members, shallow_copy
from .errors import WithheldError


def restore(original: Any, before: Any, after: Any) -> Any:
    """`before` is the JSON of `original`."""
    # Identity is for NaN, of which `json` has one.
    if before is after or before == after:
        return original
    if isinstance(original, tuple) and _is_pair(before) and _is_pair(after):
        return after["role"], restore(original[1], before["content"], after["content"])
    if isinstance(original, SEQUENCES) and isinstance(before, list) and isinstance(after, list):
        return _sequence(original, before, after)
    if isinstance(original, Mapping) and isinstance(after, dict):
        return _mapping(original, _members(original, before, after))
    if is_record(original) and isinstance(after, dict) and not _is_replaced(original, before, after):
        return _record(original, _members(original, before, after))
    if isinstance(original, bytes | bytearray) and isinstance(after, str):
        return (bytearray if isinstance(original, bytearray) else bytes)(_bytes(original, before, after))
    return after


def _is_pair(value: object) -> bool:
    return isinstance(value, dict) and value.keys() == {"role", "content"}


def _is_replaced(record: Any, before: dict[str, Any], after: dict[str, Any]) -> bool:
    """Whether a block of another kind stands in the record's place. Only a model has fields that its JSON lacks."""
    has_other_fields = not is_model(record) and not after.keys() <= before.keys()
    return has_other_fields or any(before.get(key) != after.get(key) for key in ("type", "part_kind"))


def _bytes(original: bytes | bytearray, before: str, after: str) -> bytes:
    if before == base64.b64encode(original).decode():
        # Unless the placeholder took the whole file's place.
        with contextlib.suppress(ValueError):
            return base64.b64decode(after, validate=True)
    return after.encode(errors="surrogateescape")


def _sequence(original: Any, before: list[Any], after: list[Any]) -> Any:
    given = list(original)
    items = [
        item if source is None else restore(given[source], before[source], item)
        for source, item in zip(_sources(before, after), after, strict=True)
    ]
    if isinstance(original, tuple):
        return original._make(items) if hasattr(original, "_make") and len(items) == len(given) else tuple(items)
    result = copy.copy(original)
    result.clear()
    result.extend(items)
    return result


def _sources(before: list[Any], after: list[Any]) -> list[int | None]:
    """For each item that is left in a list, its position before others were removed."""
    removed = len(before) - len(after)
    if removed == 0:
        return list(range(len(after)))
    unused: defaultdict[str, deque[int]] = defaultdict(deque)
    for position, item in enumerate(before):
        unused[json.dumps(item)].append(position)
    sources = [equal.popleft() if (equal := unused.get(json.dumps(item))) else None for item in after]
    # An edited item has more in common with what it was than with any other.
    candidates = {position: set(_leaves(before[position])) for equal in unused.values() for position in equal}
    for position in [position for position, source in enumerate(sources) if source is None]:
        leaves = set(_leaves(after[position]))
        near = [source for source in range(position, position + removed + 1) if source in candidates] or candidates
        if near:
            source = sources[position] = max(near, key=lambda source: len(leaves & candidates[source]))
            del candidates[source]
    return sources


def _leaves(value: Any, keys: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], object]]:
    if isinstance(value, dict):
        yield keys, None
        for key, member in value.items():
            yield from _leaves(member, (*keys, key))
    elif isinstance(value, list):
        for item in value:
            yield from _leaves(item, keys)
    else:
        yield keys, value


def _members(original: Any, before: dict[str, Any], after: dict[str, Any]) -> dict[Any, Any]:
    given = dict(zip(before, members(original), strict=True))
    gone, new = [name for name in before if name not in after], [name for name in after if name not in before]
    # A key that was redacted keeps its value's types.
    renamed = dict(zip(new, gone, strict=True)) if len(new) == len(gone) and isinstance(original, Mapping) else {}
    result = {}
    for name, value in after.items():
        if name in given:
            key, member = given[name]
            result[key] = restore(member, before[name], value)
        elif name in renamed:
            result[name] = restore(given[renamed[name]][1], before[renamed[name]], value)
        else:
            result[name] = value
    return result


def _mapping(original: Mapping[Any, Any], entries: dict[Any, Any]) -> Any:
    result = shallow_copy(original)
    result.clear()
    result.update(entries)
    return result


def _record(original: Any, fields: dict[str, Any]) -> Any:
    """A copy with these fields. Validators are not run again: they could fill in what was removed."""
    given = dict(members(original))
    changed = {
        name: _as_field(type(original), name, value) if _gained_dict(given.get(name), value) else value
        for name, value in fields.items()
        if name not in given or value is not given[name]
    }
    removed = given.keys() - fields.keys()
    if not is_model(original):
        result = copy.copy(original)
        defaults = {field.name: _default(field) for field in dataclasses.fields(original) if field.name in removed}
        for name, value in (changed | defaults).items():
            object.__setattr__(result, name, value)
        return result
    result, declared = original.model_copy(update=changed), type(original).model_fields
    for name in removed:
        result.model_fields_set.discard(name)
        if name in declared:
            vars(result)[name] = (
                None if declared[name].is_required() else declared[name].get_default(call_default_factory=True)
            )
        else:
            vars(result).pop(name, None)
            (result.model_extra or {}).pop(name, None)
    return result


def _default(field: dataclasses.Field[object]) -> object:
    if field.default_factory is not dataclasses.MISSING:
        return field.default_factory()
    return None if field.default is dataclasses.MISSING else field.default


def _gained_dict(old: object, new: object) -> bool:
    """Whether a list of records now holds the text block that the engine leaves in place of removed ones."""
    if not (isinstance(old, SEQUENCES) and isinstance(new, SEQUENCES)):
        return False
    return all(map(is_record, old)) and any(isinstance(item, dict) for item in new)


def _as_field(owner: type, name: str, value: object) -> object:
    """Has pydantic choose the class for that block. Without pydantic it stays a dict."""
    pydantic = sys.modules.get("pydantic")
    declared = getattr(owner, "model_fields", {})
    if not pydantic or not (name in declared or dataclasses.is_dataclass(owner)):
        return value
    try:
        kind = declared[name].annotation if name in declared else get_type_hints(owner)[name]
        return pydantic.TypeAdapter(kind).validate_python(value)
    except (ValueError, TypeError, NameError, RuntimeError) as error:
        raise WithheldError(f"{owner.__name__}.{name} cannot hold the text block that replaces its content") from error
