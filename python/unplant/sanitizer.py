"""The sanitizer."""

import os
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, TypeVar, overload

from . import _native
from ._input import Input
from ._options import spell
from .errors import PolicyError, ScanError, UnreadableError, WithheldError
from .reports import Action, Failure, Level, Outcome, Report, _read_line

_History = TypeVar("_History")
_Path = str | os.PathLike[str]
_Task = Literal["check", "sanitize", "envelopes"]

if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_native.before_fork,
        after_in_parent=_native.after_fork_in_parent,
        after_in_child=_native.after_fork_in_child,
    )


class Sanitizer:
    """Finds and removes planted instructions under one policy. Build one, and share it between threads.

    A history is a list or dict in any format that unplant reads, which may hold pydantic models and dataclasses, or a
    `str` or `bytes` with what a JSON or JSON Lines file would hold.
    """

    def __init__(
        self,
        *,
        config: _Path | None = None,
        action: Action | None = None,
        action_for: Mapping[Level, Action] | None = None,
        threshold: Level | None = None,
        effects: Literal["traced", "all"] | None = None,
        trust_host: str | Iterable[str] | None = None,
        trust_tool: str | Iterable[str] | None = None,
        accept_text: str | Iterable[str] | None = None,
        indicators: _Path | None = None,
        severity: Mapping[str, Level | Literal["off"]] | None = None,
        baseline: _Path | Iterable[_Path] | None = None,
        fast: bool | None = None,
        rules: _Path | Iterable[_Path] | None = None,
        model: _Path | None = None,
        system_prompt: _Path | None = None,
        no_evidence: bool | None = None,
        input_format: str | None = None,
        messages_pointer: str | None = None,
        id_pointer: str | None = None,
        role_map: Mapping[str, Literal["system", "user", "assistant", "tool"]] | None = None,
        max_record_bytes: int | str | None = None,
    ) -> None:
        """Each keyword is the option of that name in `unplant sanitize --help`, and wins over `config` as it does.

        Only `system_prompt` differs: a `str` is the text itself, and a `Path` names a file. Files are read once, here.
        A config's keys about outputs and runs are ignored, and one that names a judge is refused.

        Raises PolicyError.
        """
        options = {name: value for name, value in locals().items() if name != "self" and value is not None}
        prompt = options.pop("system_prompt") if isinstance(system_prompt, str) else None
        self._start(_native.Engine.configure, *spell(options), prompt)

    @classmethod
    def from_arguments(cls, arguments: Sequence[str]) -> "Sanitizer":
        """Takes the same options as a command line spells them, such as `["--action", "drop"]`."""
        sanitizer = cls.__new__(cls)
        sanitizer._start(_native.Engine.configure, arguments, [], None)
        return sanitizer

    def sanitize(self, history: _History) -> Outcome[_History]:
        """The history without what is blocked, as the same type, and a report for each conversation in it.

        The argument is never changed. The output shares with it the messages that needed no change.

        Raises UnreadableError or WithheldError.
        """
        return self._scan(history, "sanitize")

    def check(self, history: object) -> list[Report]:
        """The reports alone, with no receipts. Raises as `sanitize` does."""
        return self._scan(history, "check").reports

    def envelopes(self, history: object) -> Outcome[str]:
        """Like `sanitize`, but the output is what `--envelope` writes: a line of JSON for each conversation."""
        return self._scan(history, "envelopes")

    @overload
    def sanitize_many(
        self, histories: Iterable[_History], *, jobs: int | None = None, return_exceptions: Literal[False] = False
    ) -> list[Outcome[_History]]: ...

    @overload
    def sanitize_many(
        self, histories: Iterable[_History], *, jobs: int | None = None, return_exceptions: bool
    ) -> Sequence[Outcome[_History] | ScanError]: ...

    def sanitize_many(
        self, histories: Iterable[_History], *, jobs: int | None = None, return_exceptions: bool = False
    ) -> Sequence[Outcome[_History] | ScanError]:
        """Sanitizes each history, in order, on `jobs` threads or one for each core.

        The first error is raised with its history's position. With `return_exceptions`, each takes its outcome's place.
        """
        if isinstance(histories, str | bytes | bytearray | Mapping):
            raise TypeError(f"expected several histories, not one {type(histories).__name__}; `sanitize` takes that")
        if jobs is not None and jobs < 1:
            raise ValueError(f"jobs must be 1 or more, not {jobs}")
        inputs = [_attempt(Input, history) for history in histories]
        scanned = iter(self._engine.scan([one.data for one in inputs if isinstance(one, Input)], "sanitize", jobs))
        outcomes = [
            _attempt(_conclude, one, "sanitize", *next(scanned)) if isinstance(one, Input) else one for one in inputs
        ]
        for position, outcome in enumerate(outcomes):
            if isinstance(outcome, ScanError) and not return_exceptions:
                outcome.args = (f"history {position}: {outcome}",)
                raise outcome
        return outcomes

    def __getstate__(self) -> tuple[str, str, bytes | None]:
        # Caches such as that of `datasets.map` go by a hash of the pickle, which must change when results may.
        return (f"{_native.VERSION} {self._engine.detector()}", *self._engine.save())

    def __setstate__(self, state: tuple[str, str, bytes | None]) -> None:
        self._start(_native.Engine.load, *state[1:])

    def _start(self, make: Callable[..., _native.Engine], *arguments: object) -> None:
        try:
            self._engine = make(*arguments)
        except ValueError as error:
            raise PolicyError(str(error)) from None
        for note in self._engine.notes():
            warnings.warn(note, stacklevel=3)

    def _scan(self, history: object, task: _Task) -> Outcome[Any]:
        given = Input(history)
        return _conclude(given, task, *self._engine.scan([given.data], task, 1)[0])


def _attempt(call: Callable[..., _History], *arguments: object) -> _History | ScanError:
    try:
        return call(*arguments)
    except ScanError as error:
        return error


def _conclude(
    given: Input, task: _Task, output: bytes, reports: list[str], failures: list[str], is_withheld: bool
) -> Outcome[Any]:
    def outcome() -> Outcome[Any]:
        restored = given.restore(output) if task == "sanitize" else output.decode()
        return Outcome(restored, [_read_line(Report, line) for line in reports])

    if not failures:
        return outcome()
    failed = [_read_line(Failure, line) for line in failures]
    others = f" (and {len(failed) - 1} more)" if failed[1:] else ""
    error = (WithheldError if is_withheld else UnreadableError)(failed[0].error + others)
    error.failures = failed
    error.rest = outcome() if reports and given.is_text and task != "check" else None
    raise error
