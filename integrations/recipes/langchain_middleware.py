"""Middleware that sanitizes a LangChain agent's messages before each model call, tool results of this run included.

    create_agent(model, tools, system_prompt=PROMPT, middleware=[Unplant(unplant.Sanitizer(system_prompt=PROMPT))])

It replaces the messages in the agent's state, so a LangGraph checkpointer persists the cleaned history. Earlier
checkpoints of the thread keep the original.
"""

import asyncio
from typing import Any

from langchain.agents.middleware import AgentMiddleware, AgentState
from langchain_core.messages import RemoveMessage
from langgraph.graph.message import REMOVE_ALL_MESSAGES
from langgraph.runtime import Runtime

import unplant


class Unplant(AgentMiddleware):
    def __init__(self, sanitizer: unplant.Sanitizer) -> None:
        super().__init__()
        self.sanitizer = sanitizer

    def before_model(self, state: AgentState[Any], runtime: Runtime) -> dict[str, Any] | None:
        outcome = self.sanitizer.sanitize(state["messages"])
        if not outcome.clean:
            raise unplant.WithheldError(outcome.reports[0].sanitization_summary)
        if outcome.output == state["messages"]:
            return None
        return {"messages": [RemoveMessage(id=REMOVE_ALL_MESSAGES), *outcome.output]}

    async def abefore_model(self, state: AgentState[Any], runtime: Runtime) -> dict[str, Any] | None:
        return await asyncio.to_thread(self.before_model, state, runtime)
