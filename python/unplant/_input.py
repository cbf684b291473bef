"""A history as the bytes that the engine reads, and the engine's output as the type that came in."""

import json
from typing import Any

from ._restore import restore
from ._values import as_json, is_container, shallow_copy
from .errors import UnreadableError


class Input:
    def __init__(self, history: object) -> None:
        self.is_text = isinstance(history, str | bytes | bytearray)
        # A copy, so that appending to the output changes no stored history, and a turn that another thread appends
        # during the scan does not come back unscanned.
        self.history: Any = shallow_copy(history) if is_container(history) else history
        if isinstance(history, bytes | bytearray):
            self.data = bytes(history)
        else:
            # A lone surrogate becomes its JSON escape.
            self.data = (history if isinstance(history, str) else _dump(self.history)).encode(errors="backslashreplace")

    def restore(self, output: bytes) -> Any:
        if isinstance(self.history, bytes | bytearray):
            return bytearray(output) if isinstance(self.history, bytearray) else output
        if output == self.data:
            return self.history
        if self.is_text:
            return output.decode()
        try:
            return restore(self.history, json.loads(self.data), json.loads(output))
        except RecursionError:
            raise UnreadableError("the history is nested too deeply") from None


def _dump(history: object) -> str:
    if not is_container(history):
        raise UnreadableError(f"expected a list, dict, str, bytes or model, not {type(history).__name__}")
    try:
        return json.dumps(as_json(history), ensure_ascii=False, check_circular=False)
    except RecursionError:
        raise UnreadableError("the history contains itself, or is nested too deeply") from None
    except ValueError as error:
        raise UnreadableError(str(error)) from None
