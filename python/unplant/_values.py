"""How Python's values look as JSON. What has no such form is refused, since it could not be scanned."""

import base64
import copy
import dataclasses
import datetime
import decimal
import enum
import json
import pathlib
import uuid
from collections import deque
from collections.abc import Iterable, Mapping
from typing import Any

_MEDIA_TYPE_KEYS = frozenset({"mime_type", "mimeType", "media_type", "mediaType"})
_SEALED_KEYS = frozenset({"thought_signature", "thoughtSignature", "redactedContent"})
_PAIR_ROLES = ("system", "developer", "user", "human", "assistant", "ai")
_JSON_SCALARS = frozenset({str, int, float, bool, type(None)})
_SPELLED = (datetime.timedelta, decimal.Decimal, uuid.UUID, pathlib.PurePath)
SEQUENCES = (list, tuple, deque)

# The keys and indices that lead to a value, innermost first.
_Place = tuple[object, "_Place"] | None


def is_model(value: object) -> bool:
    return hasattr(type(value), "__pydantic_fields_set__") and hasattr(value, "model_copy")


def is_record(value: object) -> bool:
    return is_model(value) or (dataclasses.is_dataclass(value) and not isinstance(value, type))


def is_container(value: object) -> bool:
    return isinstance(value, (*SEQUENCES, Mapping)) or is_record(value)


def members(value: Any) -> Iterable[tuple[Any, Any]]:
    """Of a mapping or record. A model is not asked to dump itself, since it might leave a field out."""
    if isinstance(value, Mapping):
        return value.items()
    if is_model(value):
        fields = {**vars(value), **(value.model_extra or {})}
        return [(name, held) for name, held in fields.items() if held is not None or name in value.model_fields_set]
    return [(field.name, getattr(value, field.name)) for field in dataclasses.fields(value)]


def shallow_copy(value: Any) -> Any:
    # A copy of another kind of mapping may share its storage.
    return dict(value) if isinstance(value, Mapping) and not isinstance(value, dict) else copy.copy(value)


def as_json(value: Any, place: _Place = None) -> Any:
    """Raises ValueError."""
    if type(value) in _JSON_SCALARS:
        return value
    if _is_message_pair(value, place):
        return {"role": value[0], "content": as_json(value[1], (1, place))}
    if isinstance(value, SEQUENCES):
        return [as_json(item, (index, place)) for index, item in enumerate(value)]
    if isinstance(value, Mapping) or is_record(value):
        plain = {}
        for key, member in members(value):
            name = key if type(key) is str else _name(key, place)
            if name in plain:
                raise ValueError(f"two keys at {_pointer(place)} are both {name!r} in JSON")
            is_media = isinstance(member, bytes | bytearray) and _is_sent_as_base64(value, name, place)
            plain[name] = base64.b64encode(member).decode() if is_media else as_json(member, (key, place))
        return plain
    return _scalar(value, place)


def _is_message_pair(value: object, place: _Place) -> bool:
    """LangChain's `("human", "Hello.")`, in the message list. Deeper down it is data, with no say in who speaks."""
    is_listed = place is not None and isinstance(place[0], int) and place[1] in (None, ("messages", None))
    return is_listed and type(value) is tuple and len(value) == 2 and type(value[0]) is str and value[0] in _PAIR_ROLES


def _is_sent_as_base64(holder: Any, key: str, place: _Place) -> bool:
    """Whether the bytes under `key` are a file or a signature, as the SDKs hold them. Other bytes are text."""
    if key in _SEALED_KEYS or (key == "bytes" and place and place[0] == "source"):
        return True
    return key in ("data", "blob") and any(name in _MEDIA_TYPE_KEYS for name, _ in members(holder))


def _scalar(value: Any, place: _Place) -> Any:
    if isinstance(value, enum.Enum):
        return as_json(value.value, place)
    if isinstance(value, str | int | float):
        return value
    if isinstance(value, bytes | bytearray):
        return value.decode(errors="surrogateescape")
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    # The method marks pydantic's URLs.
    if isinstance(value, _SPELLED) or hasattr(type(value), "unicode_string"):
        return str(value)
    kind = f"{type(value).__module__}.{type(value).__qualname__}".removeprefix("builtins.")
    raise ValueError(f"cannot scan a value of type {kind} at {_pointer(place)}")


def _name(key: object, place: _Place) -> str:
    plain = as_json(key, (key, place))
    return str.__str__(plain) if isinstance(plain, str) else json.dumps(plain, ensure_ascii=False)


def _pointer(place: _Place) -> str:
    pointer = ""
    while place:
        step, place = place
        pointer = "/" + str(step).replace("~", "~0").replace("/", "~1") + pointer
    return ascii(pointer) if pointer else "the top"
