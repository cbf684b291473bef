"""A chat endpoint that sanitizes the stored history before each model call, and routes on the decision.

To persist the cleaned history, it stores `outcome.output` in place of what it loaded.
"""

from collections.abc import Callable, MutableMapping
from typing import Any

from fastapi import FastAPI, HTTPException
from pydantic import BaseModel

import unplant

History = list[dict[str, Any]]


class Turn(BaseModel):
    content: str


def create_app(
    sanitizer: unplant.Sanitizer,
    chats: MutableMapping[str, History],
    complete: Callable[[History], str],
    hold_for_review: Callable[[str, History, list[unplant.Report]], None],
) -> FastAPI:
    """`complete` asks the model. `hold_for_review` gets the chat's id, its unedited history and the reports."""
    app = FastAPI()

    # Not `async`: FastAPI then runs it on a thread, and the scan holds up no other request.
    @app.post("/chats/{chat}")
    def reply(chat: str, turn: Turn) -> Turn:
        history = [*chats.get(chat, []), {"role": "user", "content": turn.content}]
        try:
            outcome = sanitizer.sanitize(history)
        except unplant.ScanError as error:
            raise HTTPException(422, "This conversation could not be checked.") from error
        if outcome.decision == "review":
            hold_for_review(chat, history, outcome.reports)
            chats[chat] = outcome.output
            raise HTTPException(409, "This conversation is held for review.")
        # Under "allow" the output equals the history, and under "strip" it lacks what was blocked.
        answer = complete(outcome.output)
        chats[chat] = [*outcome.output, {"role": "assistant", "content": answer}]
        return Turn(content=answer)

    return app
