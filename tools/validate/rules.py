"""Rules on the order and content of turns, shared between formats."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import TypeAlias

from .document import Problem
from .turns import SYSTEM_ROLES, Turn

Rule: TypeAlias = Callable[[list[Turn]], Iterator[Problem]]


def _spoken(turns: list[Turn]) -> list[str]:
    return [turn.role for turn in turns if turn.role not in SYSTEM_ROLES]


def filled(turns: list[Turn]) -> Iterator[Problem]:
    for index, turn in enumerate(turns):
        if turn.empty:
            yield Problem("empty-parts", f"message {index} has no content, or an empty list")
        if any(not text.strip() for text in turn.texts):
            yield Problem("blank-text", f"message {index} has blank text")


def user_first(turns: list[Turn]) -> Iterator[Problem]:
    if _spoken(turns)[:1] != ["user"]:
        yield Problem("user-first", "the first turn is not the user's")


def alternation(turns: list[Turn]) -> Iterator[Problem]:
    for first, second in pairwise(_spoken(turns)):
        if first == second != "tool":
            yield Problem("alternation", f"two {first} turns in a row")


def assistant_last(turns: list[Turn]) -> Iterator[Problem]:
    if _spoken(turns)[-1:] != ["assistant"]:
        yield Problem("assistant-last", "the example does not end with the assistant")


def no_prefill(turns: list[Turn]) -> Iterator[Problem]:
    if _spoken(turns)[-1:] == ["assistant"]:
        yield Problem("prefill", "the request ends with the assistant")


def call_follows_user(turns: list[Turn]) -> Iterator[Problem]:
    for index, (before, turn) in enumerate(pairwise(turns), 1):
        if turn.calls and before.role != "user":
            yield Problem("call-position", f"the call in message {index} follows the model")


def paired_at_once(turns: list[Turn]) -> Iterator[Problem]:
    """Results come in the next message, or in the run of tool messages that follows."""
    waiting: list[str] = []
    for turn in turns:
        yield from _answer(waiting, turn)
        if turn.role != "tool":
            yield from (Problem("unanswered-call", f"{call} has no result") for call in waiting)
            waiting = list(turn.calls)
    # Training data and traces may end on a call, but not halfway through its results.
    if turns and turns[-1].role == "tool":
        yield from (Problem("unanswered-call", f"{call} has no result") for call in waiting)


def no_final_call(turns: list[Turn]) -> Iterator[Problem]:
    if turns and turns[-1].calls:
        yield Problem("unanswered-call", "the request ends on a call")


def paired_eventually(turns: list[Turn]) -> Iterator[Problem]:
    """For item lists and logs, where other lines may come between a call and its result."""
    waiting: list[str] = []
    for turn in turns:
        yield from _answer(waiting, turn)
        waiting += turn.calls
    yield from (Problem("unanswered-call", f"{call} has no result") for call in waiting)


def _answer(waiting: list[str], turn: Turn) -> Iterator[Problem]:
    for result in turn.results:
        if result in waiting:
            waiting.remove(result)
        else:
            yield Problem("orphan-result", f"{result} answers no call")
