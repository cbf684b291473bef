"""Runs the vendors' own types and loaders. None of them builds a client or uses the network."""

import json
import subprocess
import warnings
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path

from anthropic.types.message_create_params import MessageCreateParamsBase
from botocore.loaders import Loader
from botocore.model import ServiceModel
from botocore.validate import ParamValidator
from google.genai import types as genai
from langchain_core.load import load
from langchain_core.messages import convert_to_messages, messages_from_dict
from openai.types.chat.completion_create_params import CompletionCreateParamsBase
from openai.types.responses.response_create_params import ResponseCreateParamsBase
from pydantic import TypeAdapter
from pydantic_core import SchemaValidator

from .document import Json, Problem


def _eager(schema: Json) -> Json:
    """Pydantic checks an Iterable field only when it is consumed, so make each one a list."""
    if isinstance(schema, list | tuple):
        return type(schema)(map(_eager, schema))
    if not isinstance(schema, dict):
        return schema
    copy = {key: _eager(value) for key, value in schema.items()}
    return {**copy, "type": "list"} if copy.get("type") == "generator" else copy


@cache
def _validator(params: Json) -> SchemaValidator:
    return SchemaValidator(_eager(TypeAdapter(params).core_schema))


def _attempt(vendor: str, loader: Callable[[], object]) -> Iterator[Problem]:
    try:
        with warnings.catch_warnings(action="ignore"):
            loader()
    except (ValueError, TypeError, KeyError, NotImplementedError) as error:
        yield Problem(vendor, " ".join(str(error).split())[:300])


def _typed(vendor: str, params: Json, body: Json) -> Iterator[Problem]:
    # Built outside the attempt: a schema that cannot be built is not the file's fault.
    validator = _validator(params)
    # Stored conversations often omit the model.
    return _attempt(vendor, lambda: validator.validate_python({"model": "m", **body}, strict=True))


def openai_chat(body: Json) -> Iterator[Problem]:
    return _typed("openai", CompletionCreateParamsBase, body)


def openai_responses(body: Json) -> Iterator[Problem]:
    return _typed("openai", ResponseCreateParamsBase, body)


def anthropic(body: Json) -> Iterator[Problem]:
    return _typed("anthropic", MessageCreateParamsBase, {"max_tokens": 1, **body})


def gemini(body: Json) -> Iterator[Problem]:
    def parse() -> None:
        system = body.get("systemInstruction") or body.get("system_instruction")
        # From JSON text, so that base64 fields are decoded as they are on the wire.
        for content in body["contents"] + ([system] if system else []):
            genai.Content.model_validate_json(json.dumps(content))
        for tool in body.get("tools", []):
            genai.Tool.model_validate_json(json.dumps(tool))

    return _attempt("google-genai", parse)


@cache
def _converse() -> Json:
    service = ServiceModel(Loader().load_service_model("bedrock-runtime", "service-2"))
    return service.operation_model("Converse").input_shape


def bedrock(body: Json) -> Iterator[Problem]:
    report = ParamValidator().validate({"modelId": "m", **body}, _converse())
    if report.has_errors():
        yield Problem("botocore", " ".join(report.generate_report().split())[:300])


def langchain(messages: list[Json]) -> Iterator[Problem]:
    def parse() -> None:
        for message in messages:
            if "lc" in message:
                load(message, allowed_objects="messages")
            elif "data" in message:
                messages_from_dict([message])
            else:
                convert_to_messages([message])

    return _attempt("langchain-core", parse)


@cache
def _node() -> subprocess.Popen[str]:
    """One process for the whole run, since loading `ai` is slow. It ends when its stdin closes."""
    script = Path(__file__).with_name("vercel.mjs")
    pipe = subprocess.PIPE
    return subprocess.Popen(["node", script], stdin=pipe, stdout=pipe, encoding="utf-8")


def vercel(messages: list[Json]) -> Iterator[Problem]:
    node = _node()
    assert node.stdin and node.stdout
    print(json.dumps(messages), file=node.stdin, flush=True)
    answer = node.stdout.readline()
    if not answer:
        raise RuntimeError("vercel.mjs stopped; run `npm ci` in tools/validate")
    if (error := json.loads(answer)) is not None:
        yield Problem("ai", " ".join(error.split())[-300:])
