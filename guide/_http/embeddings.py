"""OpenAI's `/v1/embeddings`. Its `model` is a target."""

import base64
import struct
from typing import Any, Literal

from aiohttp import web

from guide._errors import EmptyOrInvalidInput
from guide._http.methods import Methods
from guide._http.requests import Members, unread_in


class _Request(Members):
    model: str
    input: str | list[Any]
    encoding_format: Literal["float", "base64"] = "float"
    dimensions: int | None = None
    prompt_name: str | None = None
    long_text: str | None = None
    digest: str | None = None


_PASSED_ON = {"dimensions", "prompt_name", "long_text", "digest"}


def routes(methods: Methods) -> list[web.RouteDef]:
    async def create(request: web.Request) -> web.Response:
        async with methods.body_of(request) as body:
            asked = methods.parse(_Request, body)
            unread = unread_in(asked)
            texts = [asked.input] if isinstance(asked.input, str) else asked.input
            if not all(isinstance(text, str) for text in texts):
                raise EmptyOrInvalidInput("Send texts, not token ids: each model has its own.")
            options = asked.model_dump(include=_PASSED_ON)
            answer = await methods.call("Embed", target=asked.model, texts=texts, **options)
        encode = _as_base64 if asked.encoding_format == "base64" else list
        data = [
            {"object": "embedding", "embedding": encode(row), "index": index}
            for index, row in enumerate(answer["embeddings"])
        ]
        # Clients require it, and nothing is billed.
        usage = {"prompt_tokens": 0, "total_tokens": 0}
        reply = {"object": "list", "data": data, "model": asked.model, "usage": usage}
        remarks = {"truncated": answer.get("truncated"), "ignored": unread}
        return web.json_response(reply | {name: each for name, each in remarks.items() if each})

    return [web.post("/v1/embeddings", create)]


def _as_base64(row: list[float]) -> str:
    return base64.b64encode(struct.pack(f"<{len(row)}f", *row)).decode()
