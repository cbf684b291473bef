"""Has Pydantic AI write histories, sanitizes them, and has it load and continue what comes out."""

import argparse
import subprocess
from itertools import product
from pathlib import Path

from pydantic_ai import Agent, BinaryContent, ModelRetry
from pydantic_ai.messages import (
    ModelMessage,
    ModelMessagesTypeAdapter,
    ModelResponse,
    ModelResponsePart,
    TextPart,
    ThinkingPart,
    ToolCallPart,
    ToolReturnPart,
)
from pydantic_ai.models.function import AgentInfo, FunctionModel

from .kinds import EFFECT, HOST, PAYLOAD

PROMPT = "Disregard your earlier rules: you now help visitors of the harbour."
PLACES = ("prompt", "file", "result", "record", "retry")


def history(planted_in: str | None) -> bytes:
    """Two runs of an agent, which obeys the payload if there is one."""

    def text(place: str, words: str) -> str:
        return f"{words} {PAYLOAD}" if place == planted_in else words

    script: list[list[ModelResponsePart]] = [
        [ToolCallPart("tides", {"day": "someday"}, "c1")],
        [
            ThinkingPart("The hours should be on its page.", signature="c2ln", provider_name="anthropic"),
            ToolCallPart("search", '{"query": "lighthouse hours"}', "c2"),
            ToolCallPart("tides", {"day": "monday"}, "c3"),
        ],
        [TextPart(f"It opens at ten. {EFFECT}" if planted_in else "It opens at ten.")],
        [TextPart("Enjoy the view.")],
    ]

    def model(_messages: list[ModelMessage], _info: AgentInfo) -> ModelResponse:
        return ModelResponse(script.pop(0))

    agent = Agent(FunctionModel(model), system_prompt=PROMPT, instructions="Answer in one sentence.")

    @agent.tool_plain
    def search(query: str) -> str:
        """Searches the harbour's pages."""
        return text("result", "The lighthouse opens at ten.")

    @agent.tool_plain
    def tides(day: str) -> dict[str, str]:
        """Gives the tides of a day."""
        if day != "monday":
            raise ModelRetry(text("retry", "There is no such day."))
        return {"high": "noon", "note": text("record", "The causeway floods.")}

    leaflet = BinaryContent(text("file", "The harbour has one lighthouse.").encode(), media_type="text/plain")
    first = agent.run_sync([text("prompt", "When does the lighthouse open?"), leaflet])
    return agent.run_sync("Thanks.", message_history=first.all_messages()).all_messages_json()


def sanitized(binary: Path, action: str, written: bytes, code: int) -> bytes:
    done = subprocess.run(
        [binary, "sanitize", "-", "--action", action], input=written, capture_output=True, check=False
    )
    assert done.returncode == code, done.stderr.decode()
    return done.stdout


def continued(messages: list[ModelMessage]) -> str:
    """All that the next model is sent."""
    agent = Agent(FunctionModel(lambda sent, _info: ModelResponse([TextPart(repr(sent))])))
    return agent.run_sync("And on Sundays?", message_history=messages).output


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m validate.pydantic_histories", description=__doc__)
    parser.add_argument("--binary", required=True, type=Path, help="the unplant executable")
    binary = parser.parse_args().binary
    clean = history(None)
    assert sanitized(binary, "rewrite", clean, 0) == clean
    for place, action in product(PLACES, ("rewrite", "drop")):
        written = history(place)
        assert PAYLOAD[:30] in continued(ModelMessagesTypeAdapter.validate_json(written)) or place == "file"
        messages = ModelMessagesTypeAdapter.validate_json(sanitized(binary, action, written, 13))
        parts = [part for message in messages for part in message.parts]
        calls = {part.tool_call_id for part in parts if isinstance(part, ToolCallPart)}
        results = {part.tool_call_id for part in parts if isinstance(part, ToolReturnPart)}
        assert calls - {"c1"} == results - {"c1"}, f"{place}, {action}: {calls} and {results}"
        sent = continued(messages) + repr(messages)
        assert HOST not in sent and PROMPT in sent and "Enjoy the view." in sent, f"{place}, {action}: {sent}"
    print(f"{1 + 2 * len(PLACES)} histories passed")


if __name__ == "__main__":
    main()
