"""Spells keywords as the command line's options, whose parser then checks them."""

import os
from collections.abc import Iterable, Mapping

from .errors import PolicyError


def spell(options: Mapping[str, object]) -> tuple[list[str], list[str]]:
    """The arguments, and the options that are false or empty, which no argument can say to a config."""
    arguments, unset = [], []
    for keyword, value in options.items():
        name = keyword.replace("_", "-")
        if isinstance(value, bool):
            spelled = [f"--{name}"] * value
        elif isinstance(value, Mapping):
            spelled = [f"--{name}={_word(keyword, key)}={_word(keyword, entry)}" for key, entry in value.items()]
        else:
            values = value if isinstance(value, Iterable) and not isinstance(value, str | bytes) else [value]
            spelled = [f"--{name}={_word(keyword, one)}" for one in values]
        arguments += spelled
        unset += [] if spelled else [name]
    return arguments, unset


def _word(keyword: str, value: object) -> str:
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, str):
        # An enum of strings would be formatted as its name.
        return str.__str__(value)
    if isinstance(value, int):
        return str(value)
    raise PolicyError(f"{keyword} cannot take a value of type {type(value).__name__}")
