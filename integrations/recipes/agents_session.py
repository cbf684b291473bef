"""A session for the OpenAI Agents SDK that hands out only sanitized history.

    session = SanitizedSession(SQLiteSession("chat-17", "chats.db"), unplant.Sanitizer())
    await Runner.run(agent, question, session=session, run_config=RunConfig(call_model_input_filter=session.filter))

The SDK reads a session once in a run. The filter covers the question and the tool results that arrive during it.
The store keeps the original until `await session.persist()` writes the cleaned history over it.
"""

import asyncio
import sys
from typing import Any

from agents import Session, SessionABC, TResponseInputItem
from agents.run_config import CallModelData, ModelInputData

import unplant


class SanitizedSession(SessionABC):
    def __init__(self, store: Session, sanitizer: unplant.Sanitizer) -> None:
        self.store, self.sanitizer = store, sanitizer
        self.session_id, self.session_settings = store.session_id, store.session_settings

    async def get_items(self, limit: int | None = None) -> list[TResponseInputItem]:
        # The limit comes last, since an effect within it may have its cause before it.
        items = await self._sanitize(await self.store.get_items(sys.maxsize))
        if limit is None and self.session_settings:
            limit = self.session_settings.limit
        return items if limit is None else items[max(len(items) - limit, 0) :]

    async def add_items(self, items: list[TResponseInputItem]) -> None:
        await self.store.add_items(items)

    async def pop_item(self) -> TResponseInputItem | None:
        return await self.store.pop_item()

    async def clear_session(self) -> None:
        await self.store.clear_session()

    async def filter(self, call: CallModelData[Any]) -> ModelInputData:
        return ModelInputData(await self._sanitize(call.model_data.input), call.model_data.instructions)

    async def persist(self) -> None:
        """Call it between runs. The SDK has no atomic way to replace a history, so a crash here can lose it."""
        stored = await self.store.get_items(sys.maxsize)
        cleaned = await self._sanitize(stored)
        if cleaned != stored:
            await self.store.clear_session()
            await self.store.add_items(cleaned)

    async def _sanitize(self, items: list[TResponseInputItem]) -> list[TResponseInputItem]:
        outcome = await asyncio.to_thread(self.sanitizer.sanitize, items)
        if not outcome.clean:
            raise unplant.WithheldError(outcome.reports[0].sanitization_summary)
        return outcome.output
